// Package faulttest holds the tests that run the real program on a full or read-only disk, with
// damaged state, among racing renames and under kills. Nothing may be lost, and nothing may run unconfined.
package faulttest
