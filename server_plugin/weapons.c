#include "weapons.h"

#include <string.h>

/* q2pro's extended limit. It keeps a gun's skin in the bits above. */
enum { MAX_MODELS = 8192 };

static const struct {
    const char *folder, *name;
} STOCK[] = {
    {"v_blast", "blaster"},       {"v_shotg", "shotgun"},           {"v_shotg2", "super_shotgun"},
    {"v_machn", "machinegun"},    {"v_chain", "chaingun"},          {"v_handgr", "grenade"},
    {"v_hyperb", "hyperblaster"}, {"v_launch", "grenade_launcher"}, {"v_rocket", "rocket_launcher"},
    {"v_rail", "railgun"},
};

static struct {
    bool known, bfg;
    char name[WEAPON_NAME_SIZE];
} models[MAX_MODELS];
static int model_limit;

void weapons_forget_models(void) {
    memset(models, 0, (size_t)model_limit * sizeof *models);
    model_limit = 0;
}

/* "models/weapons/v_rail/tris.md2" gives "v_rail". */
static void copy_folder(const char *path, char name[WEAPON_NAME_SIZE]) {
    const char *end = strrchr(path, '/'), *start = end ? end : path;
    while (start > path && start[-1] != '/')
        start--;
    size_t length = end ? (size_t)(end - start) : 0;
    memcpy(name, start, length < WEAPON_NAME_SIZE ? length : WEAPON_NAME_SIZE - 1);
}

void weapons_learn_model(int index, const char *path) {
    if (index <= 0 || index >= MAX_MODELS || models[index].known || !path)
        return;
    if (index >= model_limit)
        model_limit = index + 1;
    models[index].known = true;
    models[index].bfg = strstr(path, "_bfg");
    copy_folder(path, models[index].name);
    for (size_t i = 0; i < sizeof STOCK / sizeof *STOCK; i++)
        if (!strcmp(models[index].name, STOCK[i].folder))
            strcpy(models[index].name, STOCK[i].name);
}

void weapons_name(int gun_model, int projectile_model, char name[WEAPON_NAME_SIZE]) {
    const char *gun = models[gun_model & (MAX_MODELS - 1)].name;
    const char *projectile = models[projectile_model & (MAX_MODELS - 1)].name;
    strcpy(name, gun[0] ? gun : projectile[0] ? projectile : "unknown");
}

bool weapons_is_bfg(int model) { return models[model & (MAX_MODELS - 1)].bfg; }
