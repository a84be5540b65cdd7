package catalog

import (
	"context"

	"porta/internal/door"
	"porta/internal/state"
	"porta/internal/store"
)

// Forget erases an account from a door's database and, if that is a shared one, from this machine's too.
func Forget(ctx context.Context, d *door.Door, dir state.Dir, account string) (erased store.Forgotten, err error) {
	doors := []*door.Door{d}
	if d.DB.Shared() {
		local, err := OpenDoor(ctx, dir)
		if err != nil {
			return erased, err
		}
		defer local.Close()
		doors = append(doors, local)
	}
	for _, d := range doors {
		if err := d.Settle(ctx); err != nil {
			return erased, err
		}
		more, err := d.DB.Forget(ctx, account)
		if err != nil {
			return erased, err
		}
		erased.Lines, erased.Records = erased.Lines+more.Lines, erased.Records+more.Records
	}
	return erased, nil
}
