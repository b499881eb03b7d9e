apiVersion: 1
providers:
  - {name: outbox-router, type: file, options: {path: /etc/outbox-dashboards}}
