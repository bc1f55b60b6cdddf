"""The Spark backend, and all that knows of JVMs, JARs and connectors."""
