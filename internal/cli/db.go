package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"porta/internal/door"
	"porta/internal/gateway"
	"porta/internal/hint"
	"porta/internal/store"
)

func (a *app) dbCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "db", Short: "Back up the database, or copy it to PostgreSQL"}
	cmd.AddCommand(a.dbBackupCommand(), a.dbCopyCommand())
	return cmd
}

func (a *app) dbBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the database to a new file, while porta runs",
		Long: `Write the database as it is at one moment to a new SQLite file. In a gateway's
folder that is its [serve] database, and elsewhere this machine's. The file is not encrypted.`,
		Args: cobra.ExactArgs(1),
		RunE: a.withDoor(func(ctx context.Context, d *door.Door, args []string) error {
			ctx, stop := untilStopped(ctx)
			defer stop()
			d.DB.AwaitJournals()
			if err := d.DB.Backup(ctx, args[0]); err != nil {
				return err
			}
			a.say("backed up to %s", args[0])
			return nil
		}),
	}
}

func (a *app) dbCopyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy [ADDRESS]",
		Short: "Move this workspace's gateway from SQLite to PostgreSQL",
		Long: `Copy this workspace's requests, conversations, tokens, quotas, documents and log to an
unused PostgreSQL database: the one at ADDRESS, or else [serve] database. Stop porta serve first.
Open requests are moved, so that none can execute twice. The rest also stays where it was.`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	backup := cmd.Flags().String("from", "", "restore this backup `FILE`, in place of this machine's database")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w, cfg, err := a.config()
		if err != nil {
			return err
		}
		address := cfg.Serve.Database
		if len(args) > 0 {
			if err := address.UnmarshalText([]byte(args[0])); err != nil {
				return usageError(err)
			}
		}
		if address == "" {
			return usageError(hint.With(errors.New("there is no database to copy to"), "set [serve] database in porta.toml and trust it, or give its address"))
		}
		copied, err := a.copyDatabase(cmd.Context(), gateway.Transfer{Workspace: w, Config: cfg, To: address}, *backup)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(a.stdout, copied)
		}
		a.say("copied %d rows to %s; %d requests are open", copied.Rows, address, copied.Open)
		if *backup != "" && copied.Open > 0 {
			a.hint("they may have been executed since the backup, and each says so; look through `porta inbox` before you serve")
		}
		if address != cfg.Serve.Database {
			a.hint("set [serve] database to it, and run `porta trust`")
		}
		return nil
	}
	return cmd
}

func (a *app) copyDatabase(ctx context.Context, transfer gateway.Transfer, backup string) (store.Copied, error) {
	if backup != "" {
		return transfer.Restore(ctx, backup)
	}
	d, err := a.door(ctx)
	if err != nil {
		return store.Copied{}, err
	}
	return transfer.Move(ctx, d)
}
