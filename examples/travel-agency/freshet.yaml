description: >-
  Web bookings are pushed all day, the agencies' file is loaded into the same store every evening, and revenue by agency
  follows both.

sources:
  web:
    description: Each record is the whole state of one booking, or its cancellation.
    push: {}
    key: [id]
    mask: {card_number: drop}
    fields:
      id: bigint
      agency: {type: text, required: true}
      destination: text
      travellers: integer
      amount: decimal(12,2)
      currency: text
  agencies:
    description: The bookings that the agencies have made at their counters, in euros.
    files: {path: "inbox/*.csv"}
    fields:
      id: bigint
      agency: {type: text, required: true}
      destination: text
      travellers: integer
      amount: decimal(12,2)
  fx:
    description: What one unit of each currency is worth in euros.
    push: {}
    key: [currency]
    fields:
      currency: text
      rate: decimal(10,6)

stores:
  bookings:
    key: [id]
  rates:
    key: [currency]
  revenue:
    kind: aggregate
    key: [agency]

transfers:
  rates: {from: fx, to: rates}
  web:
    from: web
    to: bookings
    filter: agency <> 'TEST'
    lookups:
      fx: {store: rates, key: {currency: currency}}
    rules:
      amount_eur: cast(amount * fx.rate as decimal(12,2))
    checks:
      not_negative: amount >= 0
      plausible: {warn: amount_eur < 100000}
  agencies:
    description: A file is loaded whole or not at all, and waits for the chain to activate it.
    from: agencies
    to: bookings
    type: standard
    activate: manual
    errors: {mode: stop}
    rules:
      currency: "'EUR'"
      amount_eur: amount
    checks:
      not_negative: amount >= 0
  revenue:
    from: bookings
    to: revenue
    rules:
      bookings: {sum: "1"}
      travellers: {sum: travellers}
      amount_eur: {sum: amount_eur}
      largest_eur: {max: amount_eur}

views:
  destinations:
    sql: select destination, count(*) as bookings, sum(amount_eur) as amount_eur from bookings group by destination

chains:
  nightly:
    schedule: "0 22 * * *"
    deadline: 2h
    steps:
      - stop_realtime: [web]
      - load: agencies
      - {transfer: agencies, timeout: 30m}
      - activate: bookings
      - {start_realtime: [web], when: always}
