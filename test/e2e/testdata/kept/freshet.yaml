# The project of the backup tests, and of the data that is kept in this folder.
timezone: Europe/Berlin
retention: {staging: forever}

sources:
  web:
    push: {}
    key: [id]
    mask: {card: hash, pin: drop}
    request: {max_age: 876000h}
    fields: {id: bigint, agency: text, amount: "decimal(12,2)", day: date, card: text}
  fx_rates:
    push: {}
    request: {max_age: 876000h}
    fields: {agency: text, first: date, last: date, rate: "decimal(10,6)"}
  samples:
    push: {}
    key: [moment, raw, share]
    partial: true
    request: {max_age: 876000h}
    fields:
      moment: timestamptz
      raw: bytes
      share: decimal(4,4)
      a_boolean: boolean
      a_smallint: smallint
      a_integer: integer
      a_bigint: bigint
      a_double: double
      a_decimal380: decimal(38,0)
      a_decimal3838: decimal(38,38)
      a_decimal122: decimal(12,2)
      a_text: text
      a_date: date
      a_time: time
      a_timestamp: timestamp
      a_timestamptz: timestamptz
      a_uuid: uuid
      a_json: json
      a_bytes: bytes
      hidden: bytes
  inbox:
    files: {path: "inbox/*.csv"}
    fields: {id: bigint, note: text}

stores:
  bookings: {key: [id]}
  priced: {key: [id]}
  journal: {kind: append}
  totals: {kind: aggregate, key: [agency]}
  rates: {key: [agency], valid: [first, last]}
  kinds: {key: [moment, raw, share]}
  notes: {key: [id]}

transfers:
  web: {from: web, to: bookings, rules: {gross: amount * 1.19}, checks: {positive: amount >= 0}}
  priced:
    from: web
    to: priced
    lookups: {fx: {store: rates, key: {agency: agency}, at: day, missing: ignore}}
    rules: {price: amount * fx.rate}
  journal: {from: bookings, to: journal}
  totals: {from: bookings, to: totals, rules: {total: {sum: amount}, highest: {max: amount}}}
  rates: {from: fx_rates, to: rates}
  kinds: {from: samples, to: kinds, rules: {hidden: null, shown: hidden}}
  notes: {from: inbox, to: notes, type: standard, activate: manual}

views:
  large: {sql: "select id, amount from bookings where amount > 15"}

chains:
  nightly:
    steps:
      - close_request: web
      - assert: select count(*) > 0 from bookings
  told:
    steps:
      - webhook: {url: "${HOOK_URL}"}
