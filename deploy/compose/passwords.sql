-- The shipped SQL creates its roles without passwords. This gives them those of docker-compose.yml.
\getenv debezium_password OUTBOX_DB_PASSWORD
\getenv router_password ROUTER_DB_PASSWORD
ALTER ROLE outbox_debezium PASSWORD :'debezium_password';
ALTER ROLE outbox_router PASSWORD :'router_password';
