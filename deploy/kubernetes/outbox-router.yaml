# Two routers of one pipeline. docs/deployment.md says what to change, and how to create the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outbox-router
data:
  outbox-router.yaml: |
    name: outbox
    kafka:
      brokers: [kafka:9093]
      tls: {}
      sasl:
        mechanism: SCRAM-SHA-512
        username: outbox-router
        password: ${KAFKA_PASSWORD}
    registry:
      url: http://registry:8081
    routes:
      - topic: orders
    database:
      url: postgres://outbox_router:${DATABASE_PASSWORD}@postgres:5432/shop?sslmode=require
      mark_published: true
    connect:
      url: http://connect:8083
    http:
      listen: :9464
    shutdown_timeout: 25s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outbox-router
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: outbox-router
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outbox-router
    spec:
      # Longer than shutdown_timeout, so that a router commits what it has sent before it is killed.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: router
          image: registry.example.com/outbox-router:latest
          env:
            - name: KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: outbox-router, key: kafka-password}
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: outbox-router, key: database-password}
          ports:
            - name: http
              containerPort: 9464
          # Not /readyz: a router that waits for Kafka or the registry would lose its cached schemas in a restart.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/outbox-router
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: outbox-router
---
apiVersion: v1
kind: Service
metadata:
  name: outbox-router
spec:
  clusterIP: None
  # The metrics and the status page matter most while a router is not ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: outbox-router
  ports:
    - name: http
      port: 9464
      targetPort: http
