timezone: UTC
memory: 4GB

sources:
  web:
    push: {}
    key: [id]
    partial: false
    mode_field: RECORDMODE
    negated: [amount]
    request: {max_records: 1000000, max_age: 1h}
    mask: {card_number: drop}
    fields:
      id: {type: bigint, required: true}
      customer: {type: text, from: customer.number, alpha: 10}
      booked_on: {type: date, format: DD.MM.YYYY}
      amount: decimal(12,2)
      agency: text
      currency: text
      remark: text
      changed_at: timestamptz
  agencies:
    push: {}
    fields: {id: bigint, region: text}

stores:
  bookings:
    kind: standard
    key: [id]
    version: changed_at
  rates:
    key: [currency]
    valid: [valid_from, valid_to]
    fields: {currency: text, valid_from: date, valid_to: date, rate: "decimal(10,6)"}
  archive: {kind: append, fields: {id: bigint, amount: "decimal(14,2)"}}
  regions: {key: [agency], fields: {agency: text, name: text}}

transfers:
  web:
    from: web
    to: bookings
    type: realtime
    filter: agency <> 'TEST'
    lookups:
      fx: {store: rates, key: {currency: currency}, at: booked_on}
    rules:
      amount_eur: amount * fx.rate
      changes: {sum: "1"}
      remark: null
    checks:
      positive: amount >= 0
      plausible: {warn: amount < 100000}
    group_by: [id]
    errors: {mode: load, max: 1000, supersede: false}
  agencies:
    from: agencies
    to: bookings
    sql: select _record, id, upper(region) as region from package

views:
  all_bookings: {union: [bookings, archive]}
  newest: {union: [bookings, archive], key: [id]}
  by_region: {sql: "select name, sum(amount) as amount from bookings join regions using (agency) group by name"}
