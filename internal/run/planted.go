package run

import "context"

func (r *run) addSweep(context.Context) error { return nil }
