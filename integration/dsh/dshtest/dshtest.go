// Package dshtest runs the real DeepSeek Harness in a scratch home, against the scripted model.
package dshtest
