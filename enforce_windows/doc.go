// Package enforcewindows enforces a plan on Windows, with no need of an administrator.
//
// A command runs under a write-restricted token at Low integrity. It can write only where an
// inherited ACE names its workspace's SID and the label is Low, and it cannot read what has a
// Medium no-read-up label. Those ACEs and labels are standing state on disk, so each is journalled
// in the ledger before it is added: after a failure or a kill at any point, the next reconcile
// leaves exactly what is declared. Only what paddock added is ever removed.
//
// The decisions are portable, and are tested against a model of NTFS, against Samba and under
// Wine. The enforcement itself has not yet run on real Windows.
package enforcewindows
