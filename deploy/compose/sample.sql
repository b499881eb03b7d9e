-- Two events to try the pipeline with. The second does not fit its schema, and becomes a dead letter.
INSERT INTO event_outbox (aggregate_type, aggregate_id, event_type, topic, partition_key, payload) VALUES
  ('order', 'order-1', 'OrderPlaced', 'orders', 'order-1', '{"order_id": "order-1", "quantity": 2}'),
  ('order', 'order-2', 'OrderPlaced', 'orders', 'order-2', '{"order_id": "order-2", "quantity": "two"}');
