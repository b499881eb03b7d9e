kafka:
  brokers: ${KAFKA_BROKERS}
registry:
  url: ${REGISTRY_URL}
database:
  url: ${DATABASE_URL}
source:
  mode: poll
routes:
  - {topic: orders, event_types: [OrderPlaced], schema_file: order-placed.avsc}
  - {topic: invoices, event_types: [InvoiceIssued], schema_file: invoice-issued.avsc}
topics:
  consumed:
    orders:
