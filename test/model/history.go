package model

import (
	"math/rand/v2"
	"slices"
	"strconv"
)

// This file has what senders and operators do to a model. Whatever takes records back has it start again without them.

// Receive numbers the records of a unit, and takes them.
func (m *Model) Receive(unit []Record) {
	for i := range unit {
		m.Taken++
		unit[i].Number = m.Taken
	}
	m.take(unit)
	m.log = append(m.log, unit...)
}

// Label names the request of the records that have none yet.
func (m *Model) Label(request string) {
	for i := len(m.log) - 1; i >= 0 && m.log[i].request == ""; i-- {
		m.log[i].request = request
	}
}

// Requests lists those that have records which still count.
func (m *Model) Requests() (requests []string) {
	for _, r := range m.log {
		requests = append(requests, r.request)
	}
	return slices.Compact(requests)
}

// Stacked chooses a stacked record, most often the first that has failed.
func (m *Model) Stacked(random *rand.Rand) Record {
	chosen := Pick(random, m.Stack...)
	if random.IntN(3) > 0 {
		chosen = m.Stack[max(slices.IndexFunc(m.Stack, func(r Record) bool { return r.State == "failed" }), 0)]
	}
	return chosen
}

// Blockers lists the records in front of the first that is held. There are none if no record is.
func (m *Model) Blockers() (numbers []int64) {
	held := slices.IndexFunc(m.Stack, func(r Record) bool { return r.State == "held" })
	for _, r := range m.Stack[:max(held, 0)] {
		if r.touches(m.Stack[held]) {
			numbers = append(numbers, r.Number)
		}
	}
	return numbers
}

// Mended is the value that a field is edited to.
const Mended = "3"

// Mend edits the fields that could make a record fail, and lists them.
func (r Record) Mend() []string {
	flaws := slices.DeleteFunc([]string{"v", "s"}, func(field string) bool {
		value, has := r.values[field]
		return has && value != unreadable && value != unlucky && value != noNumber || !has && r.removes()
	})
	for _, field := range flaws {
		r.values[field] = Mended
	}
	return flaws
}

// Discard gives up stacked records.
func (m *Model) Discard(numbers ...int64) {
	isChosen := func(r Record) bool { return slices.Contains(numbers, r.Number) }
	m.Stack, m.log = slices.DeleteFunc(m.Stack, isChosen), slices.DeleteFunc(m.log, isChosen)
	m.Retry()
}

// Withdraw undoes a source's request.
func (m *Model) Withdraw(request string) {
	m.startWithout(func(r Record) bool { return r.request == request })
}

// Erase forgets a key. It is for shapes whose rows do not move.
func (m *Model) Erase(id int) {
	m.startWithout(func(r Record) bool { return r.values["id"] == strconv.Itoa(id) })
}

func (m *Model) startWithout(isGone func(Record) bool) {
	log, taken := slices.DeleteFunc(m.log, isGone), m.Taken
	*m = *New(m.Shape)
	m.log, m.Taken = log, taken
	m.take(slices.Clone(log))
}
