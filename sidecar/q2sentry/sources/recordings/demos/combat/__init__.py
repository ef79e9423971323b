"""Works out who shot and who hit whom, from the flashes, blood and trails that a demo holds."""
