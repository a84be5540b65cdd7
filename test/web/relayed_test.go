package web

import (
	"path/filepath"
	"testing"

	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
)

func TestRelayedTaskIsApprovedFromAPhone(t *testing.T) {
	phone, home := ownersInbox(t)
	codex, m := model.Codex(t), model.New(t, model.Script{Final: "I saved it.", Commands: []string{
		model.Escalate("git tag reviewed"),
		"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .git/description-of-mine\n+A blog.\n*** Update File: README.md\n@@\n-# blog\n+# The blog\n*** End Patch\nEOF",
	}})
	home.OnPath(filepath.Dir(codex.Path))
	home.Env = append(home.Env, codex.KeyVar+"="+model.Key)
	home.Trust(codex.Config(m))
	relay := relayed.Start(rig.New(t), "")
	relayed.StartWorker(home.Repo(), relay.URL, relay.WorkerToken)

	chat := relay.SignIn()
	task := relayed.Call[relayed.Task](chat, "submit_task", relayed.Args{"workspace": "project", "instruction": "Name the blog.", "idempotency_key": "name"})
	await := func(state string) {
		t.Helper()
		home.Eventually("the task is "+state, func() bool {
			task = relayed.Call[relayed.Task](chat, "get_task", relayed.Args{"task_id": task.ID, "wait_seconds": 1, "known_state": task.State})
			return task.State == state
		})
	}
	await("awaiting_local_approval")
	phone.Go(task.ApprovalURL).Says("Let Codex run a command", "git tag reviewed").Check("codex-command")
	home.Exec("git", "tag").OK().Omits("reviewed")
	phone.Follow("#approve").Says("Done").Follow(".tabs a").Says("Let Codex change files").Follow("a.request").Check("codex-change")
	wantTexts(phone, ".rows :is(.added, .removed)", "+A blog.", "-# blog", "+# The blog")
	phone.Follow("#approve").Says("Done")

	await("succeeded")
	home.Exec("git", "tag").OK().Says("reviewed")
	if readme := home.Read("README.md"); task.Result != "I saved it." || readme != "# The blog\n" {
		t.Errorf("the task ended as %+v, and the README is %q", task, readme)
	}
}
