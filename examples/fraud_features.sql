-- Graph features for a fraud model, and a score for each payment as it is inserted. Accounts have
-- uuids, devices and emails are text, and no column is named for gpugraph.
--
--   psql -f examples/fraud_features.sql
--
-- Everything is made in the schema fraud_example, which a second run replaces. To use your own data,
-- replace step 1 and adjust the views of step 2.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS fraud_example CASCADE;
CREATE SCHEMA fraud_example;
SET search_path = fraud_example;

-- 1. The application's tables, with sample data. Customers 1 to 2000 pay each other at random. Six
--    rings of eight, 9010 to 9017, 9020 to 9027 and so on, pass money around, and the first four also
--    pay outsiders. Each half of a ring shares a phone, and one email address joins the halves.
--    Two accounts have been flagged in each ring but the last.
CREATE TABLE accounts (
  account_id uuid PRIMARY KEY,
  customer_no int NOT NULL UNIQUE,
  email text NOT NULL,
  flagged boolean NOT NULL);
CREATE TABLE logins (
  account_id uuid NOT NULL REFERENCES accounts,
  device varchar(40) NOT NULL);
CREATE TABLE payments (
  payment_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  from_account uuid NOT NULL REFERENCES accounts,
  to_account uuid NOT NULL REFERENCES accounts,
  amount numeric(12, 2) NOT NULL);

CREATE FUNCTION account(customer_no int) RETURNS uuid IMMUTABLE RETURN md5(customer_no::text)::uuid;
DO $$ BEGIN PERFORM setseed(0.42); END $$;

INSERT INTO accounts
SELECT account(n), n, format('customer%s@example.com', n), false FROM generate_series(1, 2000) n
UNION ALL
SELECT account(n), n,
       CASE seat WHEN 3 THEN format('ring%s@example.net', ring)
                 WHEN 7 THEN format('Ring%s@example.net', ring)
                 ELSE format('customer%s@example.com', n) END,
       ring < 6 AND seat IN (0, 4)
FROM generate_series(1, 6) ring, generate_series(0, 7) seat, CAST(9000 + 10 * ring + seat AS int) n;

INSERT INTO logins
SELECT account_id, 'phone-' || CASE WHEN customer_no > 9000 THEN customer_no - customer_no % 10 % 4
                                    ELSE customer_no END
FROM accounts;

INSERT INTO payments (from_account, to_account, amount)
SELECT account(n), account(1 + floor(random() * 2000)::int), 5 + random() * 200
FROM generate_series(1, 2000) n, generate_series(1, 5)
UNION ALL
SELECT account_id, account(customer_no / 10 * 10 + (customer_no % 10 + step) % 8), 500 + random() * 500
FROM accounts, generate_series(1, 3) step WHERE customer_no > 9000
UNION ALL
SELECT account_id, account(1 + floor(random() * 2000)::int), 50 + random() * 100
FROM accounts WHERE customer_no BETWEEN 9010 AND 9047;

-- 2. Views give the columns the names that gpugraph looks for. A row with one NULL end makes a node
--    of an account that has no payments.
CREATE VIEW money_flow WITH (security_invoker) AS
SELECT from_account AS src, to_account AS dst, amount AS weight FROM payments
UNION ALL
SELECT account_id, NULL, NULL FROM accounts;

-- Prefixes keep three kinds of node apart in one graph. Text keys are compared byte for byte, so
-- lower() is what makes two spellings of an address one node.
CREATE VIEW identities WITH (security_invoker) AS
SELECT 'account:' || account_id::text AS src, 'device:' || device AS dst FROM logins
UNION ALL
SELECT 'account:' || account_id::text, 'email:' || lower(email) FROM accounts;

-- Here the known risk is 0 or 1. A model's score from an earlier run would serve too.
CREATE VIEW known_risk WITH (security_invoker) AS
SELECT account_id AS node, ARRAY[flagged::int] AS features FROM accounts;

-- Tracked graphs stay in the engine, and later writes are merged into them.
DO $$ BEGIN PERFORM gpugraph.track('money_flow'), gpugraph.track('identities'); END $$;

-- 3. The features, one row for each account.
CREATE TABLE fraud_features AS
SELECT account_id, customer_no, flagged,
       -- A small component trades only with itself.
       trade.component,
       count(*) OVER (PARTITION BY trade.component) AS component_size,
       -- How many accounts are tied to this one by a chain of shared devices and addresses.
       count(*) OVER (PARTITION BY person.component) - 1 AS linked_accounts,
       -- Ordinary customers' counterparties seldom pay each other.
       triangles,
       clustering,
       -- Where money that starts at a flagged account tends to be.
       reach.value AS flagged_pagerank,
       -- The counterparties' mean risk, weighted by the amounts paid and received.
       nearby.features[1] AS neighbour_risk
FROM gpugraph_uuid.components('money_flow') trade
JOIN gpugraph_uuid.triangles('money_flow') USING (node)
JOIN gpugraph_uuid.pagerank('money_flow', weighted => true, personalize =>
                            ARRAY(SELECT account_id FROM accounts WHERE flagged)) reach USING (node)
JOIN gpugraph_uuid.spmm('money_flow', 'known_risk', 'both', reduce => 'mean') nearby USING (node)
JOIN accounts ON account_id = node
JOIN gpugraph_text.components('identities') person ON person.node = 'account:' || account_id::text;

\echo Accounts not yet flagged that the most flagged money reaches:
SELECT customer_no, round(flagged_pagerank::numeric, 4) AS flagged_pagerank,
       round(neighbour_risk::numeric, 2) AS neighbour_risk, triangles, linked_accounts
FROM fraud_features
WHERE NOT flagged
ORDER BY fraud_features.flagged_pagerank DESC, customer_no
LIMIT 10;

\echo Closed, tightly knit groups, whether or not anyone in them is flagged:
SELECT min(customer_no) AS first_customer, count(*) AS accounts,
       count(*) FILTER (WHERE flagged) AS flagged, round(avg(clustering)::numeric, 2) AS clustering
FROM fraud_features
WHERE component_size BETWEEN 3 AND 50
GROUP BY component
HAVING avg(clustering) > 0.5
ORDER BY first_customer;

-- 4. Scoring a payment inside the transaction that inserts it. The calls see that transaction's own
--    rows: the payment itself, and an account or a login that came just before it.
CREATE TABLE payment_scores (
  payment_id bigint PRIMARY KEY REFERENCES payments,
  hops_to_flagged int,                -- from the payer, along payments; NULL if more than 2
  flagged_identities bigint NOT NULL, -- flagged accounts that share a device or address with the payer
  comes_back boolean NOT NULL);       -- the payee has paid the payer, directly or through one other

CREATE FUNCTION score_payment() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO payment_scores VALUES (
    NEW.payment_id,
    (SELECT min(hop) FROM gpugraph_uuid.k_hop('money_flow', ARRAY[NEW.from_account], 2)
     JOIN accounts ON account_id = node WHERE flagged),
    (SELECT count(*)
     FROM gpugraph_text.k_hop('identities', ARRAY['account:' || NEW.from_account::text], 2, 'both')
     JOIN accounts ON account_id = CASE WHEN hop = 2 THEN substr(node, 9)::uuid END WHERE flagged),
    NEW.from_account IN (SELECT node FROM gpugraph_uuid.k_hop('money_flow', ARRAY[NEW.to_account], 2)));
  RETURN NULL;
END $$;

CREATE TRIGGER score AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION score_payment();

-- A new customer logs in from a ring's phone and pays a member of it. Then two in the last ring trade.
BEGIN;
INSERT INTO accounts VALUES (account(9999), 9999, 'newcomer@example.org', false);
INSERT INTO logins VALUES (account(9999), 'phone-9010');
INSERT INTO payments (from_account, to_account, amount) VALUES (account(9999), account(9013), 900);
COMMIT;
INSERT INTO payments (from_account, to_account, amount) VALUES (account(9065), account(9060), 700);

\echo The scores of the new payments:
SELECT customer_no AS payer, amount, hops_to_flagged, flagged_identities, comes_back
FROM payment_scores JOIN payments USING (payment_id) JOIN accounts ON account_id = from_account
ORDER BY payment_id;
