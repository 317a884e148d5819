package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"freshet/internal/api"
	"freshet/internal/feed"
	"freshet/test/model"
)

func TestAFeedGivesTheRowsAndThenTheChanges(t *testing.T) {
	each(t, "retention: {history: 1h}"+simple("", "", ""), func(w *world) {
		w.push("src", "id=3 v=3; id=1 v=0; id=9 v=9 | id=1 v=1; id=2 v=2; delete id=9")
		s := w.subscriber("dst", "crm", 2)
		first := s.peek()
		s.wantState("first read 3")
		w.requests("src", "id=2 v=20; id=4 v=4; delete id=3")
		w.equal("the first answer again", s.peek(), first)
		s.take(first)
		w.equal("the versions that it does not need", w.pruneIn(oneDay).Versions, int64(2))

		second := s.peek()
		w.reopen()
		w.equal("after a restart", s.peek(), second)
		s.want("new 2 2 null; before 2 2 null; reverse 3 3 null; after 2 20 null; new 4 4 null")
		s.wantState("current 0")

		w.push("src", "id=5 v=5")
		s.wantState("behind 1")
		earlier, short := s.token, s.peek()
		w.push("src", "id=6 v=6")
		w.equal("a short answer does not grow", s.peek(), short)
		s.want("new 5 5 null; new 6 6 null")
		s.token, s.limit = earlier, 5
		w.contains("from an earlier token", s.peek(), `"id":6`)
		s.limit = 1
		s.copy = model.Copy{}
		records, more := s.step()
		w.equal("with a lower limit", fmt.Sprint(records, more), "[new 5 5 null] true")

		s = w.subscriber("dst", "crm", 2) // it starts over
		s.catchUp()
		w.undo(w.closeRequest("src"))
		w.delete("dst", "id = 1")
		w.apply("to: dst, ", "to: dst, rules: {v: v + 1}")
		w.rebuild("dst")
		w.equal("the repairs", s.catchUp(), "reverse 5 5 null; reverse 6 6 null; reverse 1 1 null; "+
			"before 2 20 null; before 4 4 null; after 2 21 null; after 4 5 null")

		w.reopen("history: 1h", "history: 0s")
		w.push("src", "id=2 v=0")
		w.pruneIn(oneDay)
		w.wantQuery("select v from history.dst where id = 2", "1; 21")
		w.equal("it holds history", s.status().HoldsHistory, true)
		s.wantRefusal(earlier, "pruned")
		post[api.Subscription](w, s.route("remove"), nil)
		w.pruneIn(oneDay)
		w.wantQuery("select v from history.dst where id = 2", "1")
		w.wantRefusal(s.route("remove"), nil, `no subscriber "crm"`)
		s.wantRefusal(s.token, "removed")
		w.equal("the subscribers", len(get[[]feed.Subscriber](w, "/v1/subscribers")), 0)
	})
}

func TestFeedsThroughChangesOfTheProject(t *testing.T) {
	each(t, simple("", "}\n  copy: {key: [id]", "}\n  copy: {from: dst, to: copy"), func(w *world) {
		w.push("src", "id=1 v=1 s=a; id=2 v=2 s=b")
		s, other, copied := w.subscriber("dst", "a", 1), w.subscriber("dst", "b", 1), w.subscriber("copy", "a", 1)
		s.step()
		other.step()
		copied.step()
		s.wantRefusal(other.token, "another subscriber")
		s.wantRefusal(copied.token, "another store")
		for _, damaged := range []string{"x", s.token[1:], s.token[:len(s.token)-4], "Z" + s.token[1:], "' or 1=1"} {
			s.wantRefusal(damaged, "damaged")
		}
		for query, want := range map[string]string{"": "?subscriber=NAME", "subscriber=a%27b": "cannot be named", "subscriber=a&wait=soon": "like 30s"} {
			_, err := w.app.Client().Get(w.ctx, "/v1/stores/dst/feed?"+query)
			w.contains("the refusal", fmt.Sprint(err), want)
		}

		w.apply("v: integer", "v: bigint, extra: date")
		w.push("src", "id=3 v=5000000000 extra=2020-01-01")
		s.catchUp()
		w.apply(", s: text", "")
		w.push("src", "id=1 v=7")
		s.catchUp()
		late := w.subscriber("dst", "late", 1)
		late.step()
		w.apply("extra: date", "extra: date, s: text")
		late.wantRefusal(late.token, `field "s" is back`)
		w.subscriber("dst", "late", 1).catchUp()
		other.drain() // it has missed nothing

		w.contains("the drop", fmt.Sprint(operate[api.Dropped](w, "/v1/drop", api.Drop{Names: []string{"store/copy"}}).Objects[0].Notes), "subscriber a is removed")
		copied.wantRefusal(copied.token, "dropped and created again")
		w.pruneIn(0)
		w.equal("the subscribers", len(get[[]feed.Subscriber](w, "/v1/subscribers")), 3)
		w.subscriber("copy", "a", 10).catchUp()
	})
}

func TestAFeedsValuesAreThoseOfAQuery(t *testing.T) {
	each(t, `
timezone: Europe/Lisbon
sources:
  src:
    push: {}
    fields: {k: bytes, u: uuid, n: bigint, d: "decimal(38,10)", f: double, 'a "b"': text, j: json, ts: timestamp, tz: timestamptz, tm: time, b: boolean}
stores:
  dst: {key: [k, u]}
transfers:
  t: {from: src, to: dst}
`, func(w *world) {
		const key = `"u": "00000000-0000-0000-0000-00000000000a", "k": `
		w.push("src", `{`+key+`"AAH/", "n": 9007199254740993, "d": "-0.0000000001", "f": 0.1, "a \"b\"": "\"é\\\n", "j": {"x": [1.10]},
			"ts": "2026-07-01T12:00:00.000001", "tz": "2026-07-01T12:00:00Z", "tm": "23:59:59.5", "b": true};{`+key+`"", "f": "NaN"}`)
		s := w.subscriber("dst", "a", 10)
		w.contains("the rows", s.catchUp(), "9007199254740993 -0.0000000001 0.1")
		w.erase("dst", "b")
		s.want("delete AAH/ 00000000-0000-0000-0000-00000000000a")
	})
}

func TestAFirstReadOutlastsMovingAndPruning(t *testing.T) {
	each(t, "retention: {history: 1h}"+simple("", "", ""), func(w *world) {
		const keys = 10_000
		round := func(v int) {
			var records []string
			for id := range keys {
				records = append(records, fmt.Sprintf(`{"id":%d,"v":%d}`, id*7919%keys, v))
			}
			w.push("src", strings.Join(records, ";"))
		}
		round(1)
		s := w.subscriber("dst", "a", 3333)
		s.step()
		round(2)
		round(3)
		w.equal("moved aside", w.pruneIn(oneDay).Moved, int64(2*keys))
		w.reopen()
		w.equal("the records", strings.Count(s.catchUp(), ";")+1, 5*keys-s.limit)
		w.equal("pruned", w.pruneIn(oneDay).Versions, int64(2*keys))
	})
}

func TestSubscribersFollowAnErasure(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, fields: {id: text, name: text, region: text}}
  bosses: {push: {}, fields: {region: text, boss: text}}
stores:
  dst: {key: [id]}
  regions: {kind: aggregate, key: [region]}
  profile: {key: [region]}
transfers:
  t: {from: src, to: dst}
  regions: {from: dst, to: regions, rules: {top: {max: name}}}
  profile: {from: regions, to: profile}
  bosses: {from: bosses, to: profile}
`, func(w *world) {
		early := w.subscriber("dst", "early", 10)
		early.want("")
		w.push("bosses", "region=n boss=ann")
		w.push("src", "id=a name=al region=s; id=b.quist name=zebulon region=n; id=c region=n; id=d name=di region=s")
		had, within, regions, profile := w.subscriber("dst", "had", 10), w.subscriber("dst", "within", 2), w.subscriber("regions", "a", 1), w.subscriber("profile", "a", 1)
		had.catchUp()
		regions.catchUp()
		profile.catchUp()
		w.contains("the page that is lost", within.peek(), "zebulon")
		w.push("src", "id=b.quist name=zebulon2 region=n")

		w.contains("not reached", fmt.Sprint(w.erase("dst", "name = 'zebulon'").NotReached), "subscriber had of store dst")
		w.wantNowhere("zebulon")
		w.equal("it holds keys", had.status().HoldsErased, true)
		before := had.token
		had.want("delete b.quist")
		had.wantRefusal(before, "erasure")
		w.pruneIn(0)
		within.want("new a al s; new c null n; new d di s; delete b.quist")
		early.want("new a al s; new c null n; new d di s")
		regions.want("delete n; new n null")
		w.contains("the row that lost a value", profile.catchUp(), "delete n; new n")
		w.pruneIn(0)
		w.wantNowhere("b.quist")
	})
}

func TestAWaitingSubscriberHoldsUpNothing(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		w.push("src", "id=1 v=1")
		s := w.subscriber("dst", "a", 10)
		// wait returns once the call has confirmed the last page, which it does just before it waits.
		wait := func() <-chan string {
			answer, client, path := make(chan string, 1), w.app.Client(), s.path(s.token)+"&wait=1h"
			go func() {
				body, err := client.Get(w.ctx, path)
				if err != nil {
					body = []byte(err.Error())
				}
				answer <- string(body)
			}()
			s.await(func(status feed.Subscriber) bool { return status.State == "current" })
			return answer
		}
		s.step()
		answer := wait()
		w.apply("s: text", "s: text, extra: text")
		w.erase("dst", "id = 7")
		w.push("src", "id=1 v=1 | id=2 extra=x")
		records, _ := s.take(<-answer)
		w.equal("what it has waited for", fmt.Sprint(records), "[new 2 null null x]")

		answer = wait()
		w.app.Feeds().Halt()
		w.contains("at a shutdown", <-answer, `"records":[]`)
		w.reopen()
		page := get[api.FeedPage](w, s.path(s.token)+"&wait=1ms")
		w.equal("when the time is up", fmt.Sprint(len(page.Records), " ", page.Token), "0 "+s.token)
	})
}

func TestASubscriberIsNotifiedUntilItAnswers(t *testing.T) {
	each(t, simple("", "", ""), func(w *world) {
		calls, statuses := make(chan string, 100), make(chan int, 100)
		hook := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, call *http.Request) {
			calls <- call.URL.Path
			select {
			case status := <-statuses:
				answer.WriteHeader(status)
			case <-w.ctx.Done():
			}
		}))
		defer hook.Close()
		s := w.subscriber("dst", "a", 10)
		w.wantRefusal(s.route("notify"), api.Notification{URL: "hunter2"}, "is not valid")
		post[api.Subscription](w, s.route("notify"), api.Notification{URL: hook.URL + "/hunter2"})
		w.push("src", "id=1")
		s.wantState("new 1")

		w.reopen()
		statuses <- http.StatusBadGateway
		w.app.Conduct()
		w.equal("the first try", <-calls, "/hunter2")
		s.await(func(status feed.Subscriber) bool { return status.Failure != "" })
		w.equal("the failure", s.status().Failure, "the webhook answers 502 Bad Gateway")
		statuses <- http.StatusOK
		w.equal("the second try", <-calls, "/hunter2")
		s.await(func(status feed.Subscriber) bool { return status.Failure == "" })
		s.catchUp()

		moved := newReceiver(w.T)
		post[api.Subscription](w, s.route("notify"), api.Notification{URL: moved.URL})
		for id := 2; id <= 3; id++ {
			w.push("src", fmt.Sprint("id=", id))
			w.equal("the notification", <-moved.bodies, `{"store":"dst","subscriber":"a"}`)
		}
		w.equal("further calls of the old URL", len(calls), 0)
		post[api.Subscription](w, s.route("notify"), api.Notification{})
		w.equal("it is notified", s.status().Notified, false)
	})
}
