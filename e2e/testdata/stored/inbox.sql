-- The inbox. Its user needs SELECT, INSERT and DELETE. Running this again changes nothing.

CREATE TABLE IF NOT EXISTS event_inbox (
    consumer   TEXT NOT NULL,
    event_id   TEXT NOT NULL,
    handled_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    PRIMARY KEY (consumer, event_id)
);

CREATE INDEX IF NOT EXISTS event_inbox_handled ON event_inbox (consumer, handled_at);
