openapi: 3.1.0
info:
  title: Freshet
  version: 0.1.0
  description: The HTTP routes of a Freshet server. protocol.md explains them, and lists the error codes.
servers:
  - { url: "http://127.0.0.1:8080", description: The data listener }
security: [{}, bearer: [], basic: []]
paths:
  /ping:
    post:
      summary: Check the connection and the token
      responses:
        "200":
          description: The server is there
          content:
            application/json:
              schema:
                type: object
                required: [pong, registry_version]
                additionalProperties: false
                properties: { pong: { const: true }, registry_version: &count { type: integer, minimum: 0 } }
        default: &error { $ref: "#/components/responses/Error" }
  /register:
    post:
      summary: Register events and tables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: &nodes { type: array, maxItems: 1024, items: { type: object, required: [kind, name] } }
                force: &flag { type: boolean }
                dry_run: *flag
                partial: *flag
                backfill: *flag
                wait: *flag
            example:
              nodes:
                - { kind: event, name: Visit, schema: { fields: { user: str } }, keep_events_for: 30d }
                - kind: derivation
                  name: User
                  output_kind: table
                  upstreams: [Visit]
                  table_primary_key: [user]
                  ops: [{ op: group_by, keys: [user], agg: { visits: { op: count } } }]
      responses:
        "200":
          description: What changed. A dry run has only diff, reset and would_apply.
          content:
            application/json:
              schema:
                type: object
                required: [diff, reset]
                additionalProperties: false
                properties:
                  status: { enum: [ok, backfilling] }
                  registry_version: *count
                  registered_descriptors: &names { type: array, items: { type: string } }
                  added: *names
                  already_present: *names
                  diff: { type: object }
                  reset: *names
                  would_apply: *flag
                  warnings: *names
                  backfill: { $ref: "#/components/schemas/Backfill" }
        default: *error
  /backfills:
    get:
      summary: The latest backfills since the server started, newest first
      responses:
        "200":
          description: At most 16
          content:
            application/json:
              schema:
                type: object
                required: [backfills]
                additionalProperties: false
                properties: { backfills: { type: array, items: { $ref: "#/components/schemas/Backfill" } } }
        default: *error
  /cancel-backfill:
    post:
      summary: Give up the backfill that is under way
      responses:
        "200":
          description: Whether there was one that had not yet switched
          content:
            application/json:
              schema:
                type: object
                required: [cancelled]
                additionalProperties: false
                properties: { cancelled: *flag }
        default: *error
  /pipeline:
    get:
      summary: Describe what is registered
      responses:
        "200":
          description: The nodes as they were sent, and each table's event, key and feature types
          content:
            application/json:
              schema:
                type: object
                required: [registry_version, nodes, tables]
                additionalProperties: false
                properties: { registry_version: *count, nodes: *nodes, tables: { type: object } }
        default: *error
  /push:
    post:
      summary: Push one event, and optionally read its entities' features
      requestBody: &push
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [event]
              properties:
                event: { type: string }
                data: { type: object }
                get: *names
                read: { enum: [before, after] }
                fill: *flag
            example: { event: Visit, data: { user: u1 }, get: [User] }
      responses: &acked
        "200": { $ref: "#/components/responses/Ack" }
        default: *error
  /push-sync:
    post: { summary: "Like /push, and always waits for the disk", requestBody: *push, responses: *acked }
  /push-batch:
    post:
      summary: Push events of one type, all or none
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [event, bodies]
              properties:
                event: { type: string }
                bodies: &events { type: array, maxItems: 100000, items: { type: object } }
            example: { event: Visit, bodies: [{ user: u1 }, { user: u2 }] }
      responses: *acked
  /push/{event}:
    post:
      summary: Push one event's bare fields
      parameters: &event [{ name: event, in: path, required: true, schema: { type: string }, example: Visit }]
      requestBody: &fields
        required: true
        content: { application/json: { schema: { type: object }, example: { user: u1 } } }
      responses: *acked
  /push-sync/{event}:
    post:
      summary: Push one event's bare fields, and always wait for the disk
      parameters: *event
      requestBody: *fields
      responses: *acked
  /push-batch/{event}:
    post:
      summary: Push a list of events, all or none
      parameters: *event
      requestBody:
        required: true
        content:
          application/json: { schema: *events, example: [{ user: u1 }, { user: u2 }] }
          application/x-ndjson:
            { schema: { type: string }, example: "{\"user\":\"u1\"}\n{\"user\":\"u2\"}\n" }
      responses: *acked
  /get:
    post:
      summary: Read one entity
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Read" }
            example: { table: User, key: u1, features: [visits] }
      responses: &row
        "200":
          description: Features by name
          content: { application/json: { schema: { type: object } } }
        default: *error
  /get/{name}/{key}:
    get:
      summary: Read one feature, as value, or else a table's row
      parameters:
        - { name: name, in: path, required: true, schema: { type: string }, example: visits }
        - { name: key, in: path, required: true, schema: { type: string }, example: u1 }
      responses: *row
  /batch_get:
    post:
      summary: Read many entities at one instant
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [requests]
              properties:
                requests: { type: array, maxItems: 100000, items: { $ref: "#/components/schemas/Read" } }
                fill: *flag
                max_staleness_ms:
                  &staleness { type: number, minimum: 0, description: For a cluster; see cluster.md }
            example: { requests: [{ table: User, key: u1 }, { table: User, key: [u3] }], fill: true }
      responses:
        "200":
          description: A row or an error for each request, in order
          content:
            application/json:
              schema:
                type: object
                required: [results]
                additionalProperties: false
                properties: { results: { type: array, items: { type: object } } }
        default: *error
  /explain:
    post:
      summary: Compute an entity's features from its retained events, and list the latest of those
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [table, key]
              additionalProperties: false
              properties:
                table: { type: string }
                key: { $ref: "#/components/schemas/Key" }
                at: &time { type: integer, minimum: 0, description: Epoch milliseconds }
                limit: { type: integer, minimum: 0, maximum: 1000, default: 100 }
            example: { table: User, key: u1, limit: 10 }
      responses:
        "200":
          description: Only a request without at gets served.
          content:
            application/json:
              schema:
                type: object
                required:
                  [table, event, at, features, complete, incomplete, retained_from, event_count, events]
                additionalProperties: false
                properties:
                  table: { type: string }
                  event: { type: string }
                  at: *time
                  served: { type: object }
                  features: { type: object }
                  complete: *flag
                  incomplete: *names
                  retained_from: &since { type: [integer, "null"] }
                  event_count: *count
                  events:
                    type: array
                    items:
                      type: object
                      required: [time, fields, fed]
                      additionalProperties: false
                      properties: { time: *time, fields: { type: object }, fed: *names }
        default: *error
  /frames:
    post:
      summary: Send many independent requests as TCP frames
      requestBody: { required: true, content: { application/octet-stream: {} } }
      responses:
        "200": { description: One reply frame for each, content: { application/octet-stream: {} } }
        default: *error
  /erase:
    post:
      summary: Remove an entity from every table that is keyed by a column
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [column, value]
              properties: { column: { type: string }, value: { $ref: "#/components/schemas/KeyPart" } }
            example: { column: user, value: u2 }
      responses:
        "200":
          description: How many rows were removed, in all and by table
          content:
            application/json:
              schema:
                type: object
                required: [erased, tables, registry_version]
                additionalProperties: false
                properties:
                  {
                    erased: *count,
                    registry_version: *count,
                    tables: { type: object, additionalProperties: *count },
                  }
        default: *error
  /snapshot:
    post:
      summary: Take a snapshot now
      responses:
        "200":
          description: It is published
          content:
            application/json:
              schema:
                type: object
                required: [snapshot]
                additionalProperties: false
                properties: { snapshot: { const: true } }
        default: *error
  /reset:
    post:
      summary: Drop all data and registrations; needs --test-mode
      responses:
        "200":
          description: The server is empty
          content:
            application/json:
              schema:
                type: object
                required: [reset, registry_version]
                additionalProperties: false
                properties: { reset: { const: true }, registry_version: *count }
        default: *error
  /health:
    servers: &both [{ url: "http://127.0.0.1:8080" }, { url: "http://127.0.0.1:8090" }]
    get:
      summary: Whether the process answers
      security: []
      responses: { "200": &status { $ref: "#/components/responses/Status" }, default: *error }
  /ready:
    servers: *both
    get:
      summary: Whether recovery is done and the disk takes writes
      security: []
      responses: { "200": *status, "503": *status, default: *error }
  /registry:
    servers: &admin [{ url: "http://127.0.0.1:8090", description: The admin listener }]
    get:
      summary: The registry's version and size
      responses:
        "200":
          description: node_count is events and derivations
          content:
            application/json:
              schema:
                type: object
                required: [version, node_count]
                additionalProperties: false
                properties: { version: *count, node_count: *count }
        default: *error
  /metrics:
    servers: *admin
    get:
      summary: Prometheus metrics
      responses:
        "200": { description: The text exposition format, content: { text/plain: {} } }
        default: *error
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
    basic: { type: http, scheme: basic, description: The token is the password. }
  schemas:
    KeyPart: { type: [string, number, boolean] }
    Key:
      anyOf:
        - $ref: "#/components/schemas/KeyPart"
        - { type: array, items: { $ref: "#/components/schemas/KeyPart" } }
    Read:
      type: object
      required: [table, key]
      properties:
        table: { type: string }
        key: { $ref: "#/components/schemas/Key" }
        features: *names
        fill: *flag
        max_staleness_ms: *staleness
    Backfill:
      description: A dry run has only features.
      type: object
      required: [features]
      additionalProperties: false
      properties:
        id: { type: string }
        state: { enum: [replaying, committing, done, failed] }
        features: *names
        retained_from: *since
        events: *count
        total: *count
        skipped: *count
        error: { type: object, required: [code, reason, status] }
  responses:
    Ack:
      description: The events are applied and logged. Only a batch has count and duplicates.
      content:
        application/json:
          schema:
            type: object
            required: [ack_lsn, idempotent_replay, registry_version]
            additionalProperties: false
            properties:
              ack_lsn: *count
              idempotent_replay: *flag
              registry_version: *count
              count: *count
              duplicates: *count
              features: { type: [object, "null"], additionalProperties: { type: object } }
    Status:
      description: The server's state
      content:
        application/json:
          schema:
            type: object
            required: [status]
            additionalProperties: false
            properties: { status: { enum: [ok, ready, recovering, wal_unavailable, disk_full, overloaded] } }
    Error:
      description: A refusal
      content:
        application/json:
          schema:
            type: object
            required: [error]
            additionalProperties: false
            properties:
              registry_version: *count
              error:
                type: object
                required: [code, reason]
                properties: { code: { type: string }, reason: { type: string }, path: { type: string } }
