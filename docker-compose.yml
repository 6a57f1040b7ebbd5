# A namenode and three datanodes. docs/deploying.md says how to reach them.
#
# A client dials the datanode addresses that the namenode gives it, so those must be right both on the host and among
# the nodes. All nodes therefore share one network, and each port is published under its own number: 127.0.0.1:9866
# is then the same datanode everywhere.
# Each node keeps its directory in its own volume, at the working directory /data.
name: dfs

x-node: &node
  build: .
  network_mode: service:network
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-datanode: &datanode
  <<: *node
  depends_on:
    namenode: { condition: service_healthy }

x-check: &check
  interval: 3s
  timeout: 2s
  start_period: 5m

services:
  # Holds the shared network, so that any node can restart without taking it from the others.
  network:
    build: .
    entrypoint: [sleep, infinity]
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    ports:
      - 127.0.0.1:8020:8020
      - 127.0.0.1:9870:9870
      - 127.0.0.1:9866:9866
      - 127.0.0.1:9867:9867
      - 127.0.0.1:9868:9868

  namenode:
    <<: *node
    command: namenode --dir namenode --listen 0.0.0.0:8020 --listen 0.0.0.0:9870 --advertise 127.0.0.1:8020
    volumes: ["namenode:/data"]
    healthcheck:
      <<: *check
      test: [CMD, curl, -fsS, "http://127.0.0.1:8020/healthz"]

  datanode1:
    <<: *datanode
    command: >-
      datanode --dir datanode --namenode 127.0.0.1:8020 --listen 0.0.0.0:9866 --advertise 127.0.0.1:9866
      --secret-file shared/namenode/secret
    volumes: ["datanode1:/data", "namenode:/data/shared:ro"]
    healthcheck:
      <<: *check
      test: [CMD, curl, -fsS, "http://127.0.0.1:9866/healthz"]

  datanode2:
    <<: *datanode
    command: >-
      datanode --dir datanode --namenode 127.0.0.1:8020 --listen 0.0.0.0:9867 --advertise 127.0.0.1:9867
      --secret-file shared/namenode/secret
    volumes: ["datanode2:/data", "namenode:/data/shared:ro"]
    healthcheck:
      <<: *check
      test: [CMD, curl, -fsS, "http://127.0.0.1:9867/healthz"]

  datanode3:
    <<: *datanode
    command: >-
      datanode --dir datanode --namenode 127.0.0.1:8020 --listen 0.0.0.0:9868 --advertise 127.0.0.1:9868
      --secret-file shared/namenode/secret
    volumes: ["datanode3:/data", "namenode:/data/shared:ro"]
    healthcheck:
      <<: *check
      test: [CMD, curl, -fsS, "http://127.0.0.1:9868/healthz"]

volumes:
  namenode:
  datanode1:
  datanode2:
  datanode3:
