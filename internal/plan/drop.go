package plan

// Drop is an object whose data is removed.
type Drop struct {
	Holding
	Anew bool `json:"anew" doc:"It is in the project, and starts again without data"`
}
