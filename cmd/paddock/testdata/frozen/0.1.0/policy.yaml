mode: workspace-write
allowedDirs:
  - $ROOT/trusted/**
  - $ROOT/builds/*/out
  - {path: $ROOT/outside, workspaces: [~/code/blog]}
noWrite: ['**/generated']
noRead:
  - ~/contracts
  - {pattern: '.env*', except: [.env.example]}
  - {pattern: '*.crt', action: ask}
allowRead: [~/.ssh/known_hosts]
deniedRoots: [$ROOT/licences]
fenceReads: true
fenceContentSearch: true
fenceShell: false
commands:
  default: delegate
  baseline: true
  rules:
    - {pattern: 'go test*', action: allow}
    - {tool: bash, pattern: 'git push*', action: ask}
    - {pattern: 'rm -rf *', action: deny, reason: use git clean}
    - {pattern: 'make deploy', action: allow, escalate: true}
    - {pattern: 'gh pr *', action: ask, allowRead: [~/.config/gh], sockets: [$ROOT/a.sock], keepEnv: [GH_TOKEN]}
requireApproval: {tools: [pwsh]}
network: none
sockets: [$ROOT/b.sock]
devices: ['/dev/absent*']
keepEnv: [NPM_TOKEN]
workspaces: [$ROOT/agents/*]
