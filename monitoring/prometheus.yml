# For docker-compose.yml, and a pattern for your own Prometheus.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: outbox-router
    static_configs:
      - targets: ["router:9464"]
