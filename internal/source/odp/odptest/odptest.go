// Package odptest is a stand-in for an ODP service, for tests and the benchmark. It is as strict as the protocol lets a
// service be: it forgets a delta as soon as a later token is used.
package odptest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Path is where the service is.
const Path = "/sap/opu/odata/sap/ZSALES_SRV"

// TokenPlace is where a service puts the token that follows a read.
type TokenPlace int

// The places.
const (
	InDelta   TokenPlace = iota // __delta, as a parameter
	InLinks                     // only in the set DeltaLinksOf…
	InNext                      // __next of the last page
	InChanges                   // __delta, as the key of a link's ChangesAfter
)

// Service is an http.Handler. Its settings are not to be changed once it serves.
type Service struct {
	Sets   []*Set
	Tokens TokenPlace
	// Repeats has a token that is used again give just what it gave before, and not all changes up to now.
	Repeats bool
	// LinkHost starts the links to further pages. If it is empty, they are relative.
	LinkHost string

	mutex  sync.Mutex
	issued int
}

// Set is an entity set.
type Set struct {
	Name string
	// Properties are written as "NAME Type", which further attributes may follow.
	Properties []string
	Key        []string
	Untracked  bool // it has no deltas

	rows    [][]byte // as JSON objects
	queue   [][]byte // the changes that have not been confirmed
	tokens  []token  // none without a subscription
	reading [][]byte // the rows of the read that is being paged through
	ends    string   // and its token
	read    int      // and its number
}

// token stands before a place in the queue.
type token struct {
	name    string
	place   int
	initial bool
}

// Change runs work while no call is answered.
func (s *Service) Change(work func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	work()
}

// Holds sets the rows of a first load. It is for Change, as are the methods below.
func (set *Set) Holds(rows ...[]byte) { set.rows = rows }

// Queues adds changes for the subscriber, if there is one.
func (set *Set) Queues(changes ...[]byte) {
	if set.IsSubscribed() {
		set.queue = append(set.queue, changes...)
	}
}

// IsSubscribed reports whether changes are queued.
func (set *Set) IsSubscribed() bool { return len(set.tokens) > 0 }

// Terminate ends the subscription.
func (set *Set) Terminate() { set.tokens, set.queue = nil, nil }

// Refuse answers with an error, as Gateway words it.
func Refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error":{"code":"RSODP_ODATA/013","message":{"lang":"en","value":%q}}}`, message)
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer bytes.Buffer
	status, message := http.StatusNotFound, "Resource not found"
	s.Change(func() {
		resource := strings.TrimPrefix(r.URL.Path, Path+"/")
		if resource == "$metadata" {
			status = s.describe(&answer)
		}
		for _, set := range s.Sets {
			switch resource {
			case set.Name:
				status, message = s.page(&answer, set, r)
			case "DeltaLinksOf" + set.Name:
				status = set.listTokens(&answer)
			case "TerminateDeltasFor" + set.Name:
				set.Terminate()
				status = http.StatusOK
				fmt.Fprintf(&answer, `{"d":{%q:{"ResultFlag":true}}}`, resource)
			}
		}
	})
	if status != http.StatusOK {
		Refuse(w, status, message)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(answer.Len()))
	_, _ = answer.WriteTo(w)
}

// begin starts a read, of all rows or of the changes after a token.
func (s *Service) begin(set *Set, r *http.Request) (ok bool) {
	issue := func(initial bool) {
		s.issued++
		set.ends = fmt.Sprintf("D20270104120000_%09d", s.issued)
		set.tokens = append(set.tokens, token{set.ends, len(set.queue), initial})
	}
	set.read++
	if !r.URL.Query().Has("!deltatoken") {
		if set.reading, set.ends = set.rows, ""; !set.Untracked && strings.Contains(r.Header.Get("Prefer"), "odata.track-changes") {
			set.Terminate()
			issue(true)
		}
		return true
	}
	i := slices.IndexFunc(set.tokens, func(t token) bool { return "'"+t.name+"'" == r.URL.Query().Get("!deltatoken") })
	if i < 0 {
		return false
	}
	confirmed := set.tokens[i].place
	set.tokens, set.queue = set.tokens[i:], slices.Clone(set.queue[confirmed:])
	for i := range set.tokens {
		set.tokens[i].place -= confirmed
	}
	if s.Repeats && len(set.tokens) > 1 {
		set.reading, set.ends = set.queue[:set.tokens[1].place], set.tokens[1].name
	} else if set.reading, set.ends = set.queue, set.tokens[0].name; len(set.queue) > 0 {
		issue(false)
	}
	return true
}

func (s *Service) page(to *bytes.Buffer, set *Set, r *http.Request) (status int, message string) {
	var read, first int
	if skip := r.URL.Query().Get("$skiptoken"); skip == "" && !s.begin(set, r) {
		return http.StatusGone, "The delta token is not valid"
	} else if _, _ = fmt.Sscanf(skip, "%d_%d", &read, &first); skip != "" && read != set.read {
		return http.StatusBadRequest, "The skip token is not valid"
	}
	_, preferred, _ := strings.Cut(r.Header.Get("Prefer"), "odata.maxpagesize=")
	size, _ := strconv.Atoi(preferred)
	end := min(first+cmp.Or(size, len(set.reading)), len(set.reading))
	to.WriteString(`{"d":{"results":[`)
	to.Write(bytes.Join(set.reading[first:end], []byte(",")))
	base := s.LinkHost + Path + "/"
	switch to.WriteString("]"); {
	case end < len(set.reading):
		fmt.Fprintf(to, `,"__next":"%s%s?$format=json&$skiptoken=%d_%d"`, base, set.Name, set.read, end)
	case set.ends == "" || s.Tokens == InLinks:
	case s.Tokens == InNext:
		fmt.Fprintf(to, `,"__next":"%s%s?$format=json&!deltatoken=%s"`, base, set.Name, set.ends)
	case s.Tokens == InChanges:
		fmt.Fprintf(to, `,"__delta":"%sDeltaLinksOf%s('%s')/ChangesAfter"`, base, set.Name, set.ends)
	default:
		fmt.Fprintf(to, `,"__delta":"%s%s?!deltatoken=%%27%s%%27"`, base, set.Name, set.ends)
	}
	to.WriteString("}}")
	return http.StatusOK, ""
}

// listTokens puts the newest in the middle, since no order is promised.
func (set *Set) listTokens(to *bytes.Buffer) int {
	var links []string
	for _, t := range set.tokens {
		link := fmt.Sprintf(`{"DeltaToken":%q,"CreatedAt":"\/Date(1799064000000)\/","IsInitialLoad":%t}`, t.name, t.initial)
		links = slices.Insert(links, len(links)/2, link)
	}
	fmt.Fprintf(to, `{"d":{"results":[%s]}}`, strings.Join(links, ","))
	return http.StatusOK
}

func (s *Service) describe(to *bytes.Buffer) int {
	var types, sets strings.Builder
	add := func(name, attributes string, key, properties []string) {
		fmt.Fprintf(&sets, `<EntitySet Name=%q EntityType="ZSALES_SRV.%[1]sType" %s/>`, name, attributes)
		fmt.Fprintf(&types, `<EntityType Name="%sType"><Key>`, name)
		for _, part := range key {
			fmt.Fprintf(&types, `<PropertyRef Name=%q/>`, part)
		}
		types.WriteString("</Key>")
		for _, property := range properties {
			words := strings.Fields(property)
			fmt.Fprintf(&types, `<Property Name=%q Type="Edm.%s" %s/>`, words[0], words[1], strings.Join(words[2:], " "))
		}
		types.WriteString("</EntityType>")
	}
	for _, set := range s.Sets {
		if set.Untracked {
			add(set.Name, "", set.Key, set.Properties)
			continue
		}
		add(set.Name, `sap:change-tracking="true"`, set.Key,
			append(slices.Clip(set.Properties), "ODQ_CHANGEMODE String", `ODQ_ENTITYCNTR Decimal Precision="19" Scale="0"`))
		add("DeltaLinksOf"+set.Name, "", []string{"DeltaToken"}, []string{"DeltaToken String", "CreatedAt DateTime", "IsInitialLoad Boolean"})
		fmt.Fprintf(&sets, `<FunctionImport Name="TerminateDeltasFor%s" m:HttpMethod="GET"/>`, set.Name)
	}
	fmt.Fprintf(to, `<?xml version="1.0" encoding="utf-8"?>
<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx"
 xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata" xmlns:sap="http://www.sap.com/Protocols/SAPData">
<edmx:DataServices m:DataServiceVersion="2.0"><Schema Namespace="ZSALES_SRV" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">
%s<EntityContainer Name="ZSALES_SRV_Entities" m:IsDefaultEntityContainer="true">%s</EntityContainer>
</Schema></edmx:DataServices></edmx:Edmx>`, &types, &sets)
	return http.StatusOK
}

// Rows makes JSON objects of lines like "U -1 VBELN=1 NETWR=-5.00". A line without the two words in front is a row of a
// first load. Values are strings, apart from null, true and false.
func Rows(lines ...string) (rows [][]byte) {
	for _, line := range lines {
		words := strings.Fields(line)
		letter, sign := "", "0"
		if !strings.Contains(words[0], "=") {
			letter, sign, words = words[0], words[1], words[2:]
		}
		row := []byte(`{"__metadata":{"type":"ZSALES_SRV.Row"}`)
		for _, word := range words {
			name, value, _ := strings.Cut(word, "=")
			if value != "null" && value != "true" && value != "false" {
				value = `"` + strings.ReplaceAll(value, "/", `\/`) + `"`
			}
			row = fmt.Appendf(row, ",%q:%s", name, value)
		}
		rows = append(rows, fmt.Appendf(row, `,"ODQ_CHANGEMODE":%q,"ODQ_ENTITYCNTR":%q}`, letter, sign))
	}
	return rows
}
