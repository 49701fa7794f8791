# One broker and one worker, for trying things out. Neither asks for a password, so both stay on loopback.
name: trackrecord

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports:
      - "127.0.0.1:9092:9092"
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # A client is told where to reconnect, and that differs between the host and the containers.
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka-data:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 15s
      retries: 6
      start_period: 30s

  worker:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command: worker --broker kafka:19092 --host 0.0.0.0 --port 8066
    # A worker exits when it cannot go on safely, and a restart heals it.
    restart: unless-stopped
    # Time for the last checkpoint.
    stop_grace_period: 30s
    depends_on:
      kafka:
        condition: service_healthy
    ports:
      - "127.0.0.1:8066:8066"
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8066/healthz", timeout=4)
      interval: 10s
      timeout: 5s
      retries: 3
      start_period: 30s

volumes:
  kafka-data:
