package project

const standardMaxErrors = 100

func (r *reader) batchSettings(b *Batch) settings {
	const mostParallel = 64
	return settings{
		"extract":            parsed(r, &b.Full, either("delta", "full")),
		"replace":            parsed(r, &b.Replace, parseBool),
		"request_by_request": parsed(r, &b.RequestByRequest, parseBool),
		"activate":           parsed(r, &b.ManualActivation, either("automatic", "manual")),
		"status":             parsed(r, &b.ManualStatus, either("automatic", "manual")),
		"on_warning":         parsed(r, &b.RedOnWarning, either("green", "red")),
		"package_size":       parsed(r, &b.PackageSize, atLeast(1)),
		"parallel":           parsed(r, &b.Parallel, between(1, mostParallel)),
		"variables": into(&b.Variables, named(r, "variable", func(n node) Variable {
			r.checkObjectName(n)
			return Variable{n.key, r.text(n)}
		})),
	}
}

// either reads a choice between two words, and gives true for the second.
func either(first, second string) func(string) (bool, error) {
	return func(text string) (bool, error) {
		choice, err := oneOf(first, second)(text)
		return choice == second, err
	}
}

// checkBatch refuses the settings that would be ignored. Those that only tune are let through, so that a transfer can
// go from standard to real time by its type alone.
func (r *reader) checkBatch(n node, t *Transfer) {
	changesOutcome := map[string]bool{
		"extract": t.Full, "replace": t.Replace, "activate": t.ManualActivation, "status": t.ManualStatus,
		"on_warning": t.RedOnWarning, "variables": len(t.Variables) > 0,
	}
	for _, setting := range n.children {
		switch key := setting.key; {
		case !t.Standard && changesOutcome[key]:
			r.fail(setting.at, "%s is for standard transfers; remove it, or add type: standard", key)
		case key == "replace" && t.Replace && !t.Full:
			r.fail(setting.at, "replace deletes the rows that a full load lacks; add extract: full")
		case key == "request_by_request" && t.RequestByRequest && t.Full:
			r.fail(setting.at, "request_by_request is for extract: delta; remove one of them")
		}
	}
}
