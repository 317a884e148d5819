"""Reads through psycopg2, which opens transactions by itself and writes parameters into the SQL."""

import datetime
import sys

import psycopg2

connection = psycopg2.connect(sys.argv[1])
connection.set_session(readonly=True)
cursor = connection.cursor()

before = datetime.datetime(2026, 2, 1, tzinfo=datetime.timezone.utc)
cursor.execute('select * from bookings where agency = %s and "at" < %s and id = any(%s)', ("O'Hare; --", before, [1, 2]))
print(*(column.name for column in cursor.description))
for id, agency, amount, at in cursor:
    print(id, agency, repr(amount), at.isoformat())

cursor.execute("select %s, %s, 'a_b' like %s", (b"\x00\\\xff", datetime.date(2026, 1, 2), "a\\_b"))
raw, day, matches = cursor.fetchone()
print(bytes(raw), repr(day), matches)

for refused in ["select * from salaries", "delete from bookings"]:
    try:
        cursor.execute(refused)
    except psycopg2.Error as error:
        print(type(error).__name__)
        connection.rollback()

with connection.cursor("on the server") as named:
    named.itersize = 2
    named.execute("select id from bookings order by id")
    print([id for (id,) in named])
connection.commit()
