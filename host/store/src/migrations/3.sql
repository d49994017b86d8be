-- A migration can change a row's key, so each earlier version keeps its own.
ALTER TABLE row_history ADD COLUMN key TEXT NOT NULL DEFAULT '';
UPDATE row_history SET key = (SELECT key FROM domain_rows WHERE n = row);

-- A deleted row stays as a tombstone, so that its history does. Its `schema_id` is empty, its body
-- is `null`, and its key is its number, which leaves the old key free.
CREATE INDEX tombstones ON domain_rows (ledger) WHERE schema_id = '';
