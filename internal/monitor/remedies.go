package monitor

import (
	"slices"
	"strings"

	"freshet/internal/api"
	"freshet/internal/auth"
)

// troubles is a list of problems, each with the buttons that mend it.
type troubles struct {
	Shown   []trouble
	More    int64
	ShowAll string
}

type trouble struct {
	api.Problem
	Tone    tone
	Buttons []button
}

func (v *visit) troublesOf(problems []api.Problem) troubles {
	const most = 5
	list := troubles{ShowAll: v.here("problems", "all")}
	if v.param("problems") == "" && len(problems) > most+1 {
		problems, list.More = problems[:most], int64(len(problems)-most)
	}
	for _, p := range problems {
		list.Shown = append(list.Shown, trouble{p, gravityTones[p.Gravity], remediesIn(p.Remedy)})
	}
	return list
}

// remediesIn makes a button of each command that a remedy names. The server thus says only once what mends what.
func remediesIn(remedy string) (buttons []button) {
	for _, written := range command.FindAllString(remedy, -1) {
		words := strings.Fields(written)[1:]
		full := slices.Contains(words, "--full")
		words = slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, "--") })
		if len(words) == 0 {
			continue
		}
		verb, name := strings.Join(words[:len(words)-1], " "), words[len(words)-1]
		switch {
		case verb == "errors list":
			buttons = append(buttons, button{Label: "Open error stack", Href: path("transfers", name, "errors"), Role: auth.Operate})
		case verb == "chain show":
			buttons = append(buttons, button{Label: "Open run", Href: path("runs", name)})
		case verb == "load" && full:
			buttons = append(buttons, buttonFor("reload", name))
		case verb == "request release":
			buttons = append(buttons, button{Label: "Open request", Href: path("requests", name), Role: auth.Operate}, buttonFor("release", name))
		case verb == "" && name == "apply":
			buttons = append(buttons, buttonFor("apply", ""))
		case len(words) == 4 && words[0] == "feed" && words[1] == "remove":
			buttons = append(buttons, buttonFor("unsubscribe", words[2], "subscriber", name))
		case actionOfCommand[verb] != "":
			buttons = append(buttons, buttonFor(actionOfCommand[verb], name))
		}
	}
	return buttons
}

var actionOfCommand = map[string]string{
	"realtime start": "start", "activate": "activate", "transfer": "transfer", "load": "load", "rebuild": "rebuild",
	"chain resume": "resume", "chain cancel": "cancel",
}
