-- Waiting until a standby or a logical subscriber shows what its primary has committed.

-- It is SECURITY DEFINER because only a superuser may see a replication origin's progress.
CREATE OR REPLACE FUNCTION wait_for_lsn(lsn pg_lsn, timeout interval DEFAULT '10 seconds',
    subscription name DEFAULT NULL) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  deadline timestamptz := clock_timestamp() + timeout;
  is_standby boolean := pg_is_in_recovery() AND subscription IS NULL;
  candidates oid[] := ARRAY(
    SELECT s.oid FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
    WHERE d.datname = current_database() AND s.subname = coalesce(subscription, s.subname));
  pause float8 := 0.001;
  is_applied boolean;
BEGIN
  IF lsn IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = 'lsn must not be null';
  ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
    RAISE invalid_transaction_state USING
      MESSAGE = 'this transaction has its snapshot already, and would not see what it waits for',
      HINT = 'Wait in a READ COMMITTED transaction, and then begin this one.';
  ELSIF NOT is_standby AND (cardinality(candidates) = 0 OR pg_is_in_recovery()) THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = CASE WHEN subscription IS NULL
      THEN 'this server is no standby, and this database has no subscription'
      ELSE format('subscription "%s" does not run in this database', subscription) END;
  ELSIF NOT is_standby AND cardinality(candidates) > 1 THEN
    RAISE invalid_parameter_value USING MESSAGE = 'this database has several subscriptions',
      HINT = 'Name one in the argument "subscription".';
  END IF;

  LOOP
    IF is_standby THEN
      is_applied := pg_last_wal_replay_lsn() >= lsn;
    ELSIF EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = candidates[1] AND srsubstate <> 'r')
          OR obj_description(candidates[1], 'pg_subscription') LIKE '% (preparing a copy)' THEN
      -- A table is being copied, or gpugraph-subscribe has taken one out to empty it first.
      is_applied := false;
    ELSE
      -- The worker applies its messages in order. It notes received_lsn before it applies a message,
      -- so only a later one proves anything. latest_end_lsn comes from keepalives, which also cover
      -- the WAL that has nothing for this subscription.
      is_applied := EXISTS (SELECT FROM pg_stat_subscription WHERE subid = candidates[1] AND relid IS NULL
                              AND (received_lsn > lsn OR latest_end_lsn >= lsn));
      -- The origin has the last commit, even while the primary is down. It advances a moment before
      -- that commit is visible, so the workers must then be seen outside a transaction.
      IF NOT is_applied AND pg_replication_origin_progress('pg_' || candidates[1], false) >= lsn THEN
        PERFORM pg_stat_clear_snapshot();
        is_applied := NOT EXISTS (SELECT FROM pg_stat_subscription s JOIN pg_stat_activity a USING (pid)
                                  WHERE s.subid = candidates[1] AND a.backend_xid IS NOT NULL);
      END IF;
    END IF;
    EXIT WHEN is_applied;
    IF clock_timestamp() >= deadline THEN
      RAISE query_canceled USING MESSAGE = format('LSN %s was not applied within %s', lsn, timeout),
        HINT = 'Check that the LSN is the primary''s. If replication has stopped, this server''s log says why.';
    END IF;
    PERFORM pg_sleep(pause);
    pause := least(pause * 1.2, 0.05);
  END LOOP;
END $$;
COMMENT ON FUNCTION wait_for_lsn IS
  'waits until this standby or subscriber has applied its primary''s commits up to an LSN';
