# Three Freshet nodes on three Kafka brokers, on one machine, to try a cluster out. Each of the six partitions is on
# two nodes, so any one container can be stopped. In production, spread them over machines and add TLS: see
# docs/cluster.md.
#
#   export FRESHET_TOKEN=$(openssl rand -hex 16) FRESHET_PEER_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build --wait
#   freshet register features.ts --url 127.0.0.1:8180,127.0.0.1:8280,127.0.0.1:8380
name: freshet

x-broker-environment: &broker-environment
  CLUSTER_ID: ZnJlc2hldC1leGFtcGxlLg
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka1:9093,2@kafka2:9093,3@kafka3:9093
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
  KAFKA_HEAP_OPTS: -Xmx512m

x-broker: &broker
  image: apache/kafka:4.1.2
  restart: unless-stopped
  healthcheck:
    test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
    interval: 30s
    timeout: 20s
    start_period: 90s

x-node-environment: &node-environment
  FRESHET_KAFKA: kafka1:9092,kafka2:9092,kafka3:9092
  FRESHET_KAFKA_REPLICAS: 3
  FRESHET_CLUSTER: example
  FRESHET_PARTITIONS: 6
  FRESHET_MAX_MEMORY: 512MiB
  FRESHET_ADMIN_TOKENS: ${FRESHET_TOKEN:?set it to a secret of 16 characters or more}
  FRESHET_PEER_TOKENS: ${FRESHET_PEER_TOKEN:?set it to another secret of 16 characters or more}

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve]
  restart: unless-stopped
  # Time to hand its callers to the other nodes and write its snapshots.
  stop_grace_period: 60s
  depends_on:
    kafka1: { condition: service_healthy }
    kafka2: { condition: service_healthy }
    kafka3: { condition: service_healthy }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8090/ready').then((reply) => process.exit(+!reply.ok))"]
    interval: 5s
    start_period: 60s

services:
  kafka1:
    <<: *broker
    environment:
      <<: *broker-environment
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka1:9092
    volumes: ["kafka1:/var/lib/kafka/data"]

  kafka2:
    <<: *broker
    environment:
      <<: *broker-environment
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka2:9092
    volumes: ["kafka2:/var/lib/kafka/data"]

  kafka3:
    <<: *broker
    environment:
      <<: *broker-environment
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka3:9092
    volumes: ["kafka3:/var/lib/kafka/data"]

  # Each node publishes its HTTP, TCP and admin ports.
  node1:
    <<: *node
    environment:
      <<: *node-environment
      FRESHET_ADVERTISE: node1:8090
      FRESHET_HOLD: 0-3
    ports: ["127.0.0.1:8180:8080", "127.0.0.1:8181:8081", "127.0.0.1:8190:8090"]
    volumes: ["node1:/data"]

  node2:
    <<: *node
    environment:
      <<: *node-environment
      FRESHET_ADVERTISE: node2:8090
      FRESHET_HOLD: 2-5
    ports: ["127.0.0.1:8280:8080", "127.0.0.1:8281:8081", "127.0.0.1:8290:8090"]
    volumes: ["node2:/data"]

  node3:
    <<: *node
    environment:
      <<: *node-environment
      FRESHET_ADVERTISE: node3:8090
      FRESHET_HOLD: 0-1,4-5
    ports: ["127.0.0.1:8380:8080", "127.0.0.1:8381:8081", "127.0.0.1:8390:8090"]
    volumes: ["node3:/data"]

volumes:
  kafka1:
  kafka2:
  kafka3:
  node1:
  node2:
  node3:
