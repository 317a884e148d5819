package daemon

// Recover has every worker do what it does at a start: finish what was left half done, and look at all its inputs. It is
// for after a command that has failed, which may have committed something and not got to what follows from that.
func (d *Daemon) Recover() {
	d.member.Doubt()
	d.recoverHere()
}

// recoverHere is also for when another server has died, since nothing starts again then.
func (all *shared) recoverHere() {
	d := all.newest.Load()
	for _, w := range d.crew {
		w.doubtful.Store(true)
		w.announceAll()
	}
	for _, s := range d.plan.Stores {
		d.transfers.OnChange(s.Name)
	}
}
