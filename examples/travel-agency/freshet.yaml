description: Bookings are pushed all day, and revenue by agency follows them in real time.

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
