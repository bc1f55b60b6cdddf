"""Settings, storage, table schemas, manifests, the Spark session, errors and progress."""
