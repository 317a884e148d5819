package project

import (
	"errors"
	"net/url"

	"golang.org/x/net/http/httpguts"
)

// StepKind says what a step does.
type StepKind string

// The kinds of step.
const (
	StartRealtime StepKind = "start_realtime"
	StopRealtime  StepKind = "stop_realtime"
	CloseRequest  StepKind = "close_request"
	LoadFiles     StepKind = "load"
	RunTransfer   StepKind = "transfer"
	Activate      StepKind = "activate"
	RetryErrors   StepKind = "retry_errors"
	UndoPrevious  StepKind = "undo_previous"
	Delete        StepKind = "delete"
	Assert        StepKind = "assert"
	Export        StepKind = "export"
	Webhook       StepKind = "webhook"
	Command       StepKind = "command"
	RunChain      StepKind = "chain"
)

// Action is what a step does, with the settings of its kind.
type Action struct {
	Kind  StepKind
	Names []Text // of the objects that it works on
	SQL   Text   // of delete, assert and export

	Full      bool              // of load
	Close     bool              // of transfer
	Set       map[string]string // the transfer's variables
	To        Text              // the file of export
	URL, Body string            // of webhook
	Headers   map[string]string
	Arguments []string // of command, from the program on
}

// Name is that of the one object that the step works on.
func (a Action) Name() string { return a.Names[0].Value }

// actions has a setting for each kind of step.
func (r *reader) actions(a *Action) settings {
	name := func(n node) {
		if text := r.text(n); text.Value != "" {
			a.Names = []Text{text}
		}
	}
	// long reads a mapping, or else the value of its first setting alone.
	long := func(first, example string, known settings) func(node) {
		return func(n node) {
			if n.shape != mapping {
				known[first](n)
				return
			}
			r.read(n, known)
			r.require(n, first, example)
		}
	}
	both := func(first, second [2]string, known settings) func(node) {
		return func(n node) {
			r.read(n, known)
			r.require(n, first[0], first[1])
			r.require(n, second[0], second[1])
		}
	}
	byKind := map[StepKind]func(node){
		StartRealtime: into(&a.Names, r.texts), StopRealtime: into(&a.Names, r.texts),
		CloseRequest: name, Activate: name, RetryErrors: name, UndoPrevious: name, RunChain: name,
		Assert:    into(&a.SQL, r.text),
		Command:   into(&a.Arguments, r.arguments),
		LoadFiles: long("source", "SOURCE", settings{"source": name, "full": parsed(r, &a.Full, parseBool)}),
		RunTransfer: long("name", "TRANSFER", settings{
			"name": name, "close": parsed(r, &a.Close, parseBool), "set": into(&a.Set, r.pairs),
		}),
		Webhook: long("url", "https://…", settings{
			"url": parsed(r, &a.URL, parseURL), "body": into(&a.Body, r.plain), "headers": into(&a.Headers, r.headers),
		}),
		Delete: both([2]string{"store", "STORE"}, [2]string{"where", "CONDITION"}, settings{"store": name, "where": into(&a.SQL, r.text)}),
		Export: both([2]string{"sql", "select …"}, [2]string{"to", "out/file.parquet"}, settings{"sql": into(&a.SQL, r.text), "to": into(&a.To, r.text)}),
	}
	known := settings{}
	for kind, read := range byKind {
		known[string(kind)] = read
	}
	return known
}

func (r *reader) arguments(n node) (arguments []string) {
	if !r.is(n, list, "a list with the program and each argument, as in [./publish.sh, out.csv]; no shell reads it") {
		return nil
	}
	for _, item := range n.items() {
		if r.is(item, scalar, "single values") {
			value, _ := r.substitute(item) // it has noted what is wrong
			arguments = append(arguments, value)
		}
	}
	if len(n.children) == 0 {
		r.fail(n.at, "command needs a program")
	}
	return arguments
}

func (r *reader) pairs(n node) map[string]string {
	pairs := map[string]string{}
	for _, entry := range r.entries(n) {
		pairs[entry.key] = r.plain(entry)
	}
	return pairs
}

func (r *reader) headers(n node) map[string]string {
	headers := r.pairs(n)
	for _, entry := range n.children {
		if !httpguts.ValidHeaderFieldName(entry.key) || !httpguts.ValidHeaderFieldValue(headers[entry.key]) {
			r.fail(entry.at, "header %q has characters that HTTP does not allow", entry.key)
		}
	}
	return headers
}

func parseURL(text string) (string, error) {
	if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("is not a URL that starts with http:// or https://")
	}
	return text, nil
}
