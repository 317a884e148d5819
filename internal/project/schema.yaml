# The JSON Schema of a project's files. A test holds it to the keys that the reader takes, and writes docs/settings.md.
$schema: http://json-schema.org/draft-07/schema#
title: Freshet project
type: [object, "null"]
additionalProperties: false
properties:
  description: &description {description: "Any text.", type: [string, "null"]}
  warehouse: {description: "A postgres:// URL, for staging and stores in PostgreSQL. Left out: embedded.", type: string}
  include: {description: "Patterns of further files with objects, as in flows/*.yaml.", allOf: [$ref: "#/definitions/names"]}
  timezone: {description: "For schedules, SQL, and times that name no zone.", type: string, default: UTC}
  memory: {description: "For the whole process, as in 4GB. Left out: half of the machine's or container's.", type: [string, integer]}
  retention:
    description: How long data is kept. Each is a length of time, 0s, or forever.
    type: [object, "null"]
    additionalProperties: false
    properties:
      staging: {description: "Staged records, after every transfer has taken them.", type: [string, integer], default: 7d}
      history: {description: "Closed versions of rows.", type: [string, integer], default: forever}
  alerts:
    description: Where word of trouble goes.
    type: [object, "null"]
    additionalProperties: false
    properties:
      webhook: {description: "The URL to post to.", type: string}
      lag: {description: "The lag that starts an alert.", type: string, default: 5m}
      retained_log: {description: "How much of its log a database may keep for Freshet without an alert.", type: [string, integer], default: 10GB}
  limits:
    description: Past one of these, a call is refused.
    type: [object, "null"]
    additionalProperties: false
    properties:
      body: {description: "A pushed body after decompression, and a query's result.", type: [string, integer], default: 256MiB}
      record: {description: "One record.", type: [string, integer], default: 16MiB}
      nesting: {description: "The depth of a record.", type: [integer, string], default: 128}
      fields: {description: "The fields of a source or a record.", type: [integer, string], default: 2000}
      query_time: {description: "A query that is no export.", type: string, default: 60s}
      query_rows: {description: "The rows of a query that is no export.", type: [integer, string], default: 1000000}
      sql_connections: {description: "The connections that are open at once over the PostgreSQL protocol.", type: [integer, string], default: 100}
      direct_rows: {description: "The rows that a query reads through one direct transfer.", type: [integer, string], default: 100000}
      poll_window: {description: "The rows of one source that each poll reads again.", type: [integer, string], default: 10000000}
  connections: {description: "The databases and services that sources read.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/connection"}}
  sources: {description: "Where records come from, with their fields.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/source"}}
  stores: {description: "The tables that you query, each with a change log.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/store"}}
  transfers: {description: "What moves and transforms records into stores.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/transfer"}}
  views: {description: "Queries over stores.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/view"}}
  daemons: {description: "What runs real-time work, by number. None need be listed.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/daemon"}}
  chains: {description: "Scheduled steps.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/chain"}}

definitions:
  names: {type: [array, string, "null"], items: {type: [string, number]}}
  sql: {type: [string, number, boolean]}
  variable: {type: string, pattern: '\$\{'}
  boolean: {anyOf: [type: boolean, $ref: "#/definitions/variable"]}
  type:
    type: string
    examples: [text, boolean, smallint, integer, bigint, double, "decimal(12,2)", date, time, timestamp, timestamptz, uuid, json, bytes]
  masks: {type: [object, "null"], additionalProperties: {enum: [drop, redact, hash]}}

  connection:
    type: object
    additionalProperties: false
    required: [url]
    properties:
      description: *description
      url: {description: "It starts with postgres://, mysql://, sqlite:, sqlserver://, hdb:// or https://. Keep it in .env, and write ${NAME}.", type: string}
      mirror:
        description: The PostgreSQL tables to keep in step, each as a source, a transfer and a store. Just the patterns will do.
        type: [object, array, string]
        additionalProperties: false
        properties:
          tables: {description: "Patterns, as in public.*.", allOf: [$ref: "#/definitions/names"]}
          except: {description: "Patterns of tables to leave out.", allOf: [$ref: "#/definitions/names"]}
          prefix: {description: "Of the stores' names.", type: string}
          new_columns: {description: "What becomes of a column that is added.", enum: [add, ignore], default: add}
          mask: {description: "By table.column: drop, redact or hash, before staging.", allOf: [$ref: "#/definitions/masks"]}
      client: {description: "The SAP client.", type: [string, integer]}
      user: {description: "For a service's basic authentication.", type: string}
      password: {description: "For a service's basic authentication.", type: string}
      cert_file: {description: "A PEM file with a client certificate for a service.", type: string}
      key_file: {description: "A PEM file with its key.", type: string}
      ca_file: {description: "A PEM file with further authorities to trust.", type: string}
      oauth:
        description: A service's OAuth client credentials.
        type: object
        additionalProperties: false
        required: [token_url, client_id, client_secret]
        properties:
          token_url: {description: "Where tokens are asked for.", type: string}
          client_id: {description: "The client's name.", type: string}
          client_secret: {description: "Its secret.", type: string}
          scope: {description: "The scope to ask for.", type: string}

  source:
    type: [object, "null"]
    additionalProperties: false
    properties:
      description: *description
      push: {description: "Records are sent over HTTP. It has no settings: push: {}.", type: [object, "null"], maxProperties: 0}
      files:
        description: Records come in files.
        type: [object, "null"]
        additionalProperties: false
        properties:
          path: {description: "A pattern from the project's folder, as in inbox/*.csv.", type: string}
          delimiter: {description: "One character, or tab. Usually the header tells.", type: string}
          decimal: {description: "The decimal mark, where a column leaves it open.", enum: [".", ","]}
          encoding: {description: "For text that is not Unicode, as in windows-1252.", type: string}
          sheet: {description: "The sheet of a workbook.", type: [string, integer]}
          if_empty: {description: "Whether a file may have no records.", enum: [ok, fail], default: ok}
      cdc:
        description: Records come from PostgreSQL's log.
        type: object
        additionalProperties: false
        properties:
          connection: &connection {description: "The connection's name.", type: string}
          table: {description: "The table, as in public.orders.", type: string}
      poll:
        description: A table or query is read again and again.
        type: object
        additionalProperties: false
        properties:
          connection: *connection
          table: {description: "The table.", type: string}
          query: {description: "A SELECT in the database's dialect, in place of a table.", type: string}
          cursor: {description: "A rising timestamp, date or number. Left out: each poll reads all rows.", type: string}
          overlap: {description: "How far each poll reads back for late commits: a length of time, or a number.", type: [string, integer]}
          every: &every {description: "The pause between reads; 5m where each one reads all rows.", type: string, default: 15s}
      odp:
        description: Records come from an SAP system's delta queue.
        type: object
        additionalProperties: false
        properties:
          connection: *connection
          entity_set: {description: "As the service names it.", type: string}
          filter: {description: "A $filter, in OData's syntax.", type: string}
          select: {description: "The properties to read. Left out: all.", allOf: [$ref: "#/definitions/names"]}
          page_size: {description: "The rows to ask for at a time.", type: [integer, string], default: 20000}
          every: *every
      init: {description: "Whether a pulled source starts with the rows that are there.", enum: [with_data, without_data], default: with_data}
      types: {description: "Other types for some of a table's columns.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/type"}}
      key: {description: "The fields that tell rows apart, if records are states of keyed rows.", allOf: [$ref: "#/definitions/names"]}
      partial: {description: "A field that a record leaves out keeps its stored value.", allOf: [$ref: "#/definitions/boolean"], default: false}
      mode_field: {description: "Where SAP's mode letters arrive.", type: string}
      negated: {description: "The fields that the sender negates in before and reverse images.", allOf: [$ref: "#/definitions/names"]}
      mask: {description: "By field or path: drop, redact or hash, before staging.", allOf: [$ref: "#/definitions/masks"]}
      request: &request
        description: When a real-time request closes.
        type: [object, "null"]
        additionalProperties: false
        properties:
          max_records: {description: "At this many records.", type: [integer, string], default: 1000000}
          max_age: {description: "At this age.", type: string, default: 1h}
      max_attempts: &attempts {description: "The failures in a row after which it turns red.", type: [integer, string], default: 10}
      start: {description: "Whether real time starts by itself.", enum: [automatic, manual], default: automatic}
      fields:
        description: Each name with its type, or with the settings below. A table's come by themselves.
        type: [object, "null"]
        additionalProperties:
          anyOf:
            - $ref: "#/definitions/type"
            - type: object
              additionalProperties: false
              required: [type]
              properties:
                description: *description
                type: &type {description: "The field's type.", allOf: [$ref: "#/definitions/type"]}
                required: {description: "NULL makes a record invalid.", allOf: [$ref: "#/definitions/boolean"], default: false}
                from: {description: "Where the value is, as in customer.number.", type: [string, integer]}
                format: {description: "Of a date or time, as in DD.MM.YYYY.", type: string}
                alpha: {description: "Pads all-digit text with zeros to this length.", type: [integer, string]}

  store:
    type: [object, "null"]
    additionalProperties: false
    properties:
      description: *description
      kind: {description: "A row for each key, every record, or sums by key.", enum: [standard, append, aggregate], default: standard}
      key: {description: "The fields that tell rows apart.", allOf: [$ref: "#/definitions/names"]}
      version: {description: "The field by which an older record never overwrites a newer row.", type: string}
      valid: {description: "The fields with a row's first and last day.", type: array, items: {type: string}, minItems: 2, maxItems: 2}
      replicated: {description: "On Citus, give every node all the rows, as suits a small store that is looked up or joined.", type: boolean, default: false}
      fields:
        description: "Each name with its type. Left out: what its transfers produce."
        type: [object, "null"]
        additionalProperties:
          anyOf:
            - $ref: "#/definitions/type"
            - {type: object, additionalProperties: false, required: [type], properties: {description: *description, type: *type}}

  transfer:
    type: [object, "null"]
    additionalProperties: false
    properties:
      description: *description
      from: {description: "A source, a store or a view.", type: string}
      to: {description: "A store; for a direct transfer, the view that it declares.", type: string}
      type: {description: "Whether it runs as records arrive, by command or chain, or at query time.", enum: [realtime, standard, direct], default: realtime}
      filter: {description: "The condition that records have to meet.", allOf: [$ref: "#/definitions/sql"]}
      lookups:
        description: Rows of other stores, each under a name for rules and checks.
        type: [object, "null"]
        additionalProperties:
          type: object
          additionalProperties: false
          required: [store, key]
          properties:
            store: {description: "The store to look in.", type: string}
            key: {description: "An expression for each field of its key.", type: object, additionalProperties: {$ref: "#/definitions/sql"}}
            at: {description: "The day, for a store with valid.", allOf: [$ref: "#/definitions/sql"]}
            missing: {description: "Whether a record without a row is stacked, or gets NULLs.", enum: [error, ignore], default: error}
      rules:
        description: An expression for each field that does not map by its name, or null to leave it out.
        type: [object, "null"]
        additionalProperties:
          type: [object, string, number, boolean, "null"]
          additionalProperties: false
          properties:
            overwrite: {description: "Sets the field, as a plain expression does.", allOf: [$ref: "#/definitions/sql"]}
            sum: {description: "Adds to the field.", allOf: [$ref: "#/definitions/sql"]}
            min: {description: "Keeps the least.", allOf: [$ref: "#/definitions/sql"]}
            max: {description: "Keeps the greatest.", allOf: [$ref: "#/definitions/sql"]}
      sql: {description: "A SELECT from package, with _record, in place of rules.", type: string}
      checks:
        description: Conditions, by name. A record that misses one is stacked.
        type: [object, "null"]
        additionalProperties:
          type: [object, string, boolean]
          additionalProperties: false
          properties:
            warn: {description: "A condition that only counts the records which miss it.", allOf: [$ref: "#/definitions/sql"]}
      group_by: {description: "The semantic group. Left out: the store's key.", allOf: [$ref: "#/definitions/names"]}
      errors:
        description: What failed records do to their request.
        type: [object, "null"]
        additionalProperties: false
        properties:
          mode: {description: "Whether the valid records load, wait for a release, or stay out.", enum: [load, hold, stop], default: load}
          max: {description: "The failures past which the request is red. Left out: 100, and no limit in real time.", type: [integer, string]}
          supersede: {description: "A later whole record that passes settles its key's earlier entries. Mirrors have it.", allOf: [$ref: "#/definitions/boolean"], default: false}
      request: *request
      max_attempts: *attempts
      once: {description: "A source request is not delivered again after an undo.", allOf: [$ref: "#/definitions/boolean"], default: false}
      extract: {description: "Whether a standard transfer takes what is new, or all.", enum: [delta, full], default: delta}
      replace: {description: "With full: rows that are no longer delivered are deleted.", allOf: [$ref: "#/definitions/boolean"], default: false}
      request_by_request: {description: "One request for each of the source's.", allOf: [$ref: "#/definitions/boolean"], default: false}
      activate: {description: "Whether a request waits for freshet activate.", enum: [automatic, manual], default: automatic}
      status: {description: "Whether a request waits for freshet request release.", enum: [automatic, manual], default: automatic}
      on_warning: {description: "The status of a request with warnings.", enum: [green, red], default: green}
      package_size: {description: "The records of a standard request that are judged at a time.", type: [integer, string], default: 100000}
      parallel: {description: "The parts of staging that are read ahead.", type: [integer, string], default: 4}
      variables: {description: "Expressions that filter and rules read as $NAME.", type: [object, "null"], additionalProperties: {$ref: "#/definitions/sql"}}

  view:
    type: object
    additionalProperties: false
    properties:
      description: *description
      sql: {description: "A SELECT over stores and views.", type: string}
      union: {description: "Stores whose rows it has, with the column _store.", allOf: [$ref: "#/definitions/names"]}
      key: {description: "For a union: of the rows with one key, that of the first store wins.", allOf: [$ref: "#/definitions/names"]}

  daemon:
    type: [object, "null"]
    additionalProperties: false
    properties:
      description: *description
      sources: {description: "The sources that it runs.", allOf: [$ref: "#/definitions/names"]}
      period: {description: "The least time between two jobs on one source.", type: [string, integer], default: 0s}
      recycle: {description: "How often its connections are opened again.", type: string, default: 1h}

  chain:
    type: object
    additionalProperties: false
    required: [steps]
    properties:
      description: *description
      schedule: {description: "Cron: minute, hour, day, month, weekday.", type: string, examples: ["0 22 * * *", "@daily", "@every 15m"]}
      timezone: {description: "Of the schedule. Left out: the project's.", type: string}
      on_close: {description: "The sources whose closed requests start it.", allOf: [$ref: "#/definitions/names"]}
      on_event: {description: "The events that start it.", allOf: [$ref: "#/definitions/names"]}
      deadline: {description: "How long a run may take without an alert.", type: string}
      steps: {description: "Each follows the one above, unless it has after.", type: array, minItems: 1, items: {$ref: "#/definitions/step"}}

  step:
    type: object
    additionalProperties: false
    properties:
      description: *description
      start_realtime: {description: "Starts real time for sources; [] is all.", allOf: [$ref: "#/definitions/names"]}
      stop_realtime: {description: "Stops real time for sources; [] is all.", allOf: [$ref: "#/definitions/names"]}
      close_request: {description: "Closes a source's open request.", type: string}
      load:
        description: Loads a source. Just its name will do.
        type: [object, string]
        additionalProperties: false
        properties:
          source: {description: "The source.", type: string}
          full: {description: "It delivers all that it holds.", allOf: [$ref: "#/definitions/boolean"], default: false}
      transfer:
        description: Runs a standard transfer. Just its name will do.
        type: [object, string]
        additionalProperties: false
        properties:
          name: {description: "The transfer.", type: string}
          close: {description: "Closes the source's open request first.", allOf: [$ref: "#/definitions/boolean"], default: false}
          set: {description: "Values for its variables.", type: [object, "null"]}
      activate: {description: "Activates the requests that wait for a store.", type: string}
      retry_errors: {description: "Retries a transfer's error stack.", type: string}
      undo_previous: {description: "Undoes the earlier requests of a transfer with once.", type: string}
      delete:
        description: Deletes rows through the change log.
        type: object
        additionalProperties: false
        required: [store, where]
        properties:
          store: {description: "The store.", type: string}
          where: {description: "The condition.", allOf: [$ref: "#/definitions/sql"]}
      assert: {description: "Fails unless a condition or a query gives true.", allOf: [$ref: "#/definitions/sql"]}
      export:
        description: Writes a query's result to a file.
        type: object
        additionalProperties: false
        required: [sql, to]
        properties:
          sql: {description: "The query.", type: string}
          to: {description: "A .parquet, .csv, .json or .ndjson file.", type: string}
      webhook:
        description: Posts to a URL. Just the URL will do.
        type: [object, string]
        additionalProperties: false
        properties:
          url: {description: "The URL.", type: string}
          body: {description: "Left out: JSON that names the run.", type: string}
          headers: {description: "Further headers.", type: [object, "null"]}
      command: {description: "Runs a program with arguments, without a shell.", type: array, minItems: 1}
      chain: {description: "Runs another chain to its end.", type: string}
      id: {description: "The step's name. Left out: what it does.", type: [string, integer]}
      after: {description: "The ids of its predecessors; [] is none.", allOf: [$ref: "#/definitions/names"]}
      when: {description: "How its predecessors have to end.", enum: [success, failure, always], default: success}
      join: {description: "Whether it waits for every predecessor.", enum: [all, first], default: all}
      if: {description: "A condition, without which the step is skipped.", allOf: [$ref: "#/definitions/sql"]}
      retries: {description: "Further attempts.", type: [integer, string], default: 0}
      timeout: {description: "Of each attempt.", type: string}
