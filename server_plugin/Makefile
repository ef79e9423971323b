# Builds the plugin with warnings as errors, for this machine alone. `q2sentry plugin install` and
# `plugin build` compile it by themselves, for older systems too.
# Outside this folder, all of which ships in the wheel.
OUT ?= ../build/game.so
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Werror
SOURCES = $(wildcard *.c)
INPUTS = $(SOURCES) $(wildcard *.h) compile_flags.txt
BUILD = $(shell cat compile_flags.txt) $(WARNINGS) $(CFLAGS) -shared -o $@ $(SOURCES)
WINDOWS_LIBRARIES = -static -lws2_32 -lbcrypt

$(OUT): $(INPUTS)
	mkdir -p $(@D)
	$(CC) $(BUILD) -ldl -lm

.PHONY: windows
windows: ../build/gamex86.dll ../build/gamex86_64.dll

../build/gamex86.dll: $(INPUTS)
	mkdir -p $(@D)
	i686-w64-mingw32-gcc $(BUILD) $(WINDOWS_LIBRARIES)

../build/gamex86_64.dll: $(INPUTS)
	mkdir -p $(@D)
	x86_64-w64-mingw32-gcc $(BUILD) $(WINDOWS_LIBRARIES)
