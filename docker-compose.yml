# The whole pipeline on one machine, for trying it out: `make up`, or `docker compose up --build --wait`.
# Its passwords are throwaways, which is why every port is bound to loopback.
name: outbox-router

x-health: &health
  interval: 3s
  timeout: 10s
  retries: 60

x-router: &router
  build: .
  read_only: true
  volumes:
    - ./deploy/compose/router:/etc/outbox-router:ro
  environment:
    DATABASE_URL: postgres://outbox_router:${ROUTER_DB_PASSWORD:-router}@postgres:5432/outbox?sslmode=disable

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical, -c, max_replication_slots=32, -c, max_wal_senders=32, -c, max_slot_wal_keep_size=10GB]
    environment:
      POSTGRES_DB: outbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-postgres}
      OUTBOX_DB_PASSWORD: ${OUTBOX_DB_PASSWORD:-debezium}
      ROUTER_DB_PASSWORD: ${ROUTER_DB_PASSWORD:-router}
    volumes:
      - ./connect-config/outbox.sql:/docker-entrypoint-initdb.d/1-outbox.sql:ro
      - ./deploy/compose/passwords.sql:/docker-entrypoint-initdb.d/2-passwords.sql:ro
      - postgres:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    healthcheck:
      <<: *health
      # Over TCP, because the server that runs the SQL above listens on its socket only.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9092
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s

  registry:
    image: confluentinc/cp-schema-registry:8.3.1
    depends_on:
      kafka: {condition: service_healthy}
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    ports:
      - 127.0.0.1:${REGISTRY_PORT:-8081}:8081
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8081 && printf 'GET /subjects HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [ $$status = 200 ]"]

  connect:
    image: quay.io/debezium/connect:3.7.1.Final
    depends_on:
      kafka: {condition: service_healthy}
    environment:
      BOOTSTRAP_SERVERS: kafka:19092
      GROUP_ID: connect
      CONFIG_STORAGE_TOPIC: connect.configs
      OFFSET_STORAGE_TOPIC: connect.offsets
      STATUS_STORAGE_TOPIC: connect.status
      OFFSET_FLUSH_INTERVAL_MS: 10000
      CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_SCHEDULED_REBALANCE_MAX_DELAY_MS: 0
      # The connector names its password as a variable of the worker, so Connect's API never shows it.
      CONNECT_CONFIG_PROVIDERS: env
      CONNECT_CONFIG_PROVIDERS_ENV_CLASS: org.apache.kafka.common.config.provider.EnvVarConfigProvider
      OUTBOX_DB_PASSWORD: ${OUTBOX_DB_PASSWORD:-debezium}
    ports:
      - 127.0.0.1:${CONNECT_PORT:-8083}:8083
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://connect:8083/health"]

  setup:
    <<: *router
    depends_on:
      postgres: {condition: service_healthy}
      registry: {condition: service_healthy}
      connect: {condition: service_healthy}
    entrypoint: [sh, -ec]
    command:
      - |
        outbox-router topics apply
        outbox-router schemas register
        outbox-router connector apply
    healthcheck:
      disable: true

  router:
    <<: *router
    depends_on:
      setup: {condition: service_completed_successfully}
    restart: on-failure
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:${ROUTER_PORT:-9464}:9464
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9464/readyz"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090

  grafana:
    image: grafana/grafana:12.3.1
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/outbox-dashboards/dashboard.json
    volumes:
      - ./monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./monitoring/dashboard.json:/etc/outbox-dashboards/dashboard.json:ro
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000

volumes:
  postgres:
  kafka:
