# yaml-language-server: $schema=gateway.schema.json
#
# A running gateway applies this file when it is saved. `gateway check` tests it
# first, and docs/configuration.md describes every key.

listen: 127.0.0.1:8080 # ":8080" accepts requests on every interface
admin: 127.0.0.1:9901 # the dashboard, the metrics and the admin API

routes:
  - path: /*
    pool: default
    # auth: {api_keys: ["${CLIENT_KEY}"]}
    # rate_limit: {requests: 100, per: 1m}

pools:
  default:
    nodes:
      - {id: primary, url: "http://127.0.0.1:6100"}
      # - {id: standby, url: "http://127.0.0.1:6101", priority: 1}

    # Or least_connections, latency, ordered, hash, or NAME for plugins.d/NAME.wasm.
    strategy: weighted_round_robin

    # Without these paths, a node is healthy while it accepts connections.
    # health:
    #   live: {path: /api/v1/health/live}
    #   ready: {path: /api/v1/health/ready}

    # While no node is up, requests wait this long for one to come back.
    hold: {timeout: 45s}
