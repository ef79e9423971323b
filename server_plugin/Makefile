# Builds the plugin with warnings as errors. `q2sentry plugin install` compiles it by itself.
# Outside this folder, all of which ships in the wheel.
OUT ?= ../build/game.so
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
SOURCES = $(wildcard *.c)

$(OUT): $(SOURCES) $(wildcard *.h) compile_flags.txt
	mkdir -p $(@D)
	$(CC) $(shell cat compile_flags.txt) $(WARNINGS) $(CFLAGS) -shared -o $@ $(SOURCES) -ldl -lm
