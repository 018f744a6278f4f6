name: mycel
services:
  mycel:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [up]
    environment:
      MYCEL_WEB__URL: http://localhost:8080
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/data"]
    tmpfs: [/tmp]
    read_only: true
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
volumes:
  data:
