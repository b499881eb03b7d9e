-- The outbox for PostgreSQL 13 or later. Run it as a superuser; running it again changes nothing.
--
--   psql -v ON_ERROR_STOP=1 -f outbox.sql "$DATABASE_URL"
--
-- It sets no password. Afterwards, in psql:
--
--   \password outbox_debezium
--   \password outbox_router
--   GRANT outbox_writer TO your_application;

BEGIN;

DO $$
BEGIN
    IF to_regrole('outbox_writer') IS NULL THEN
        CREATE ROLE outbox_writer NOLOGIN;
    END IF;
    IF to_regrole('outbox_debezium') IS NULL THEN
        CREATE ROLE outbox_debezium LOGIN REPLICATION;
    END IF;
    IF to_regrole('outbox_router') IS NULL THEN
        CREATE ROLE outbox_router LOGIN;
    END IF;
END
$$;

-- The table.

CREATE TABLE IF NOT EXISTS public.event_outbox (
    id              UUID PRIMARY KEY DEFAULT gen_random_uuid(),
    seq             BIGINT GENERATED ALWAYS AS IDENTITY UNIQUE,
    aggregate_type  TEXT NOT NULL,
    aggregate_id    TEXT NOT NULL,
    event_type      TEXT NOT NULL,
    event_version   INT NOT NULL DEFAULT 1,
    topic           TEXT, -- NULL leaves the choice to the routes, by event_type
    partition_key   TEXT NOT NULL,
    payload         JSONB NOT NULL,
    headers         JSONB NOT NULL DEFAULT '{}',
    idempotency_key TEXT UNIQUE,
    status          TEXT NOT NULL DEFAULT 'PENDING',
    attempt_count   INT NOT NULL DEFAULT 0,
    next_attempt_at TIMESTAMPTZ,
    created_at      TIMESTAMPTZ NOT NULL DEFAULT now(),
    published_at    TIMESTAMPTZ,
    last_error      TEXT,

    -- One record over 1 MiB stops the connector, again at each restart, so such a row must never
    -- commit. This measures it as Connect writes it: escaped as a JSON string, with 12 bytes for
    -- each character beyond U+FFFF, and with partition_key a second time as the record's key.
    -- No byte grows more than sixfold, so a small row is spared that work.
    CONSTRAINT event_fits_in_1_mb CHECK (
        octet_length(concat(aggregate_type, aggregate_id, event_type, topic, partition_key,
            partition_key, payload, headers, idempotency_key, status)) <= 160000 OR
        octet_length(convert_to(regexp_replace(
            to_json(concat(aggregate_type, aggregate_id, event_type, topic, partition_key,
                partition_key, payload, headers, idempotency_key,
                rpad(status, greatest(length(status), 9))))::text, -- it must still fit as PUBLISHED
            '[\U00010000-\U0010FFFF]', '123456789012', 'g'), 'UTF8')) <= 1000000
    )
);

CREATE INDEX IF NOT EXISTS event_outbox_pending ON public.event_outbox (seq) WHERE status = 'PENDING';
CREATE INDEX IF NOT EXISTS event_outbox_created ON public.event_outbox USING brin (created_at);

-- Applications add events and can find their own again, but cannot read or change a payload.
GRANT INSERT, SELECT (id, seq, idempotency_key, created_at) ON public.event_outbox TO outbox_writer;
-- The router may keep a row's delivery state and remove old rows, but cannot alter or add an event.
GRANT UPDATE (status, attempt_count, next_attempt_at, published_at, last_error), DELETE
    ON public.event_outbox TO outbox_router;

-- The publication.

GRANT USAGE ON SCHEMA public TO outbox_writer, outbox_debezium, outbox_router;
GRANT SELECT ON public.event_outbox TO outbox_debezium, outbox_router;

-- Only inserts are events. Updates and deletes then cause no traffic, and need no replica identity.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = 'outbox') THEN
        CREATE PUBLICATION outbox FOR TABLE public.event_outbox
            WITH (publish = 'insert', publish_via_partition_root = true);
    ELSIF NOT EXISTS (
        SELECT FROM pg_publication_tables
        WHERE pubname = 'outbox'
            AND format('%I.%I', schemaname, tablename)::regclass = 'public.event_outbox'::regclass
    ) THEN
        RAISE EXCEPTION 'publication % exists, but not for this table; give the pipeline another name', 'outbox';
    END IF;
END
$$;

COMMIT;
