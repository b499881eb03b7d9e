-- The examples' own tables. They share one database here only to keep the set-up short.

CREATE TABLE orders (
    id       TEXT PRIMARY KEY,
    event_id UUID NOT NULL UNIQUE,
    customer TEXT NOT NULL,
    cents    BIGINT NOT NULL,
    currency TEXT NOT NULL
);

-- Nothing but the inbox keeps an order from being invoiced twice.
CREATE TABLE invoices (
    number   BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id TEXT NOT NULL,
    cents    BIGINT NOT NULL,
    currency TEXT NOT NULL
);
