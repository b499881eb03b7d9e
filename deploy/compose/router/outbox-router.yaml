# The pipeline of docker-compose.yml.
name: outbox
kafka:
  brokers: [kafka:19092]
registry:
  url: http://registry:8081
routes:
  - topic: orders
    schema_file: order.avsc
database:
  url: ${DATABASE_URL}
connect:
  url: http://connect:8083
http:
  listen: :9464
