#include "weapons.h"

#include <string.h>

/* q2pro's extended limit. It keeps a gun's skin in the bits above. */
enum { MAX_MODELS = 8192, MAX_HELD = 256 };

/* A gun has two models: the one in its owner's view, and the one that others see in their hand. */
static const struct {
    const char *view, *held, *name;
} STOCK[] = {
    {"v_blast", "blaster", "blaster"},
    {"v_shotg", "shotgun", "shotgun"},
    {"v_shotg2", "sshotgun", "super_shotgun"},
    {"v_machn", "machinegun", "machinegun"},
    {"v_chain", "chaingun", "chaingun"},
    {"v_handgr", "grenades", "grenade"},
    {"v_launch", "glauncher", "grenade_launcher"},
    {"v_rocket", "rlauncher", "rocket_launcher"},
    {"v_hyperb", "hyperblaster", "hyperblaster"},
    {"v_rail", "railgun", "railgun"},
};

typedef struct {
    bool known, stock, bfg;
    char name[WEAPON_NAME_SIZE];
} model_t;

static model_t models[MAX_MODELS];
static struct {
    int model_limit, held_count;
    uint16_t held[MAX_HELD]; /* From 1, in the order of their models. */
    bool action;
} level;

void weapons_forget_models(void) {
    memset(models, 0, (size_t)level.model_limit * sizeof *models);
    memset(&level, 0, sizeof level);
}

static void copy_name(const char *start, size_t length, char name[WEAPON_NAME_SIZE]) {
    memcpy(name, start, length < WEAPON_NAME_SIZE ? length : WEAPON_NAME_SIZE - 1);
}

/* "models/weapons/v_rail/tris.md2" gives "v_rail". */
static void copy_folder(const char *path, char name[WEAPON_NAME_SIZE]) {
    const char *end = strrchr(path, '/'), *start = end ? end : path;
    while (start > path && start[-1] != '/')
        start--;
    copy_name(start, end ? (size_t)(end - start) : 0, name);
}

/* "#w_railgun.md2" gives "railgun". */
static void learn_held(int index, const char *path) {
    const char *start = path[1] && path[2] == '_' ? path + 3 : path + 1;
    copy_name(start, strcspn(start, "."), models[index].name);
    if (level.held_count + 1 < MAX_HELD)
        level.held[++level.held_count] = (uint16_t)index;
    level.action |= !strcmp(models[index].name, "mk23");
}

void weapons_learn_model(int index, const char *path) {
    if (index <= 0 || index >= MAX_MODELS || models[index].known || !path)
        return;
    if (index >= level.model_limit)
        level.model_limit = index + 1;
    model_t *model = &models[index];
    bool held = path[0] == '#';
    model->known = true;
    model->bfg = strstr(path, "_bfg");
    if (held)
        learn_held(index, path);
    else
        copy_folder(path, model->name);
    for (size_t i = 0; i < sizeof STOCK / sizeof *STOCK && !model->stock; i++)
        if (!strcmp(model->name, held ? STOCK[i].held : STOCK[i].view)) {
            strcpy(model->name, STOCK[i].name);
            model->stock = true;
        }
}

bool weapons_name(const player_view_t *shooter, bool mod_bot, int projectile_model,
                  char name[WEAPON_NAME_SIZE]) {
    const model_t *gun = &models[shooter->gun_index & (MAX_MODELS - 1)];
    const model_t *held = &models[level.held[shooter->held_model]];
    const model_t *projectile = &models[projectile_model & (MAX_MODELS - 1)];
    /* A bot's view can be stale, and a scope hides the gun. A mod may also show a gun of its own
     * under a stock model, but seldom in both places. */
    if (held->name[0] && (mod_bot || !gun->name[0] || !held->stock))
        gun = held;
    strcpy(name, gun->name[0] ? gun->name : projectile->name[0] ? projectile->name : "unknown");
    return !gun->bfg && !projectile->bfg;
}

bool weapons_cause_bleeding(void) { return level.action; }
