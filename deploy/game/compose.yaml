# A game in a container with published ports, and its sidecar. Either restarts without the other.
# Give the service `game` the command, environment and volumes that your image needs. A volume over
# the whole mod folder would hide the plugin.
name: q2sentry-game

x-sidecar: &sidecar
  build: ../..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  game:
    build:
      context: ../..
      dockerfile: deploy/game/Dockerfile
      args:
        GAME_IMAGE: ${GAME_IMAGE:?name your game's image}
        MOD_DIR: ${MOD_DIR:?name the folder in that image which holds the mod's library}
        LIBRARY: ${LIBRARY:-gamex86_64.so}
        SIDECAR: 172.29.70.2:27970
    hostname: game # The server's name in q2sentry, which would otherwise change with each container.
    restart: unless-stopped
    depends_on:
      key: {condition: service_completed_successfully}
    ports: ["27910:27910/udp"]
    volumes: ["key:/run/q2sentry:ro"]

  # The game runs as another user, so it gets a copy of the key and no other secret.
  key:
    <<: *sidecar
    network_mode: none
    entrypoint:
      - python
      - -c
      - |
        from pathlib import Path
        from q2sentry.base.state_dir import StateDir
        key = StateDir(Path("/var/lib/q2sentry")).key(create=True)
        Path("/run/q2sentry/key").write_text(f"//{key.hex()}\n")
    volumes: ["state:/var/lib/q2sentry", "key:/run/q2sentry"]

  q2sentry:
    <<: *sidecar
    restart: unless-stopped
    tmpfs: [/tmp]
    stop_grace_period: 60s
    networks:
      default: {ipv4_address: 172.29.70.2} # Fixed, since the plugin looks up no names.
    ports: ["127.0.0.1:9970:9970"]
    volumes: ["state:/var/lib/q2sentry"]

networks:
  default:
    ipam:
      config: [{subnet: 172.29.70.0/24, ip_range: 172.29.70.128/25}]

volumes:
  state:
  key:
