package run

import (
	"context"
)

func (r *run) addPush(context.Context) error { return nil }
