# $TREE is the content of the Linux archive; see dist.sh.
name: paddock
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: The paddock authors
license: MIT
description: |-
  OS-level sandbox for AI coding agents
  One policy file says where an agent may write, what it may not read, and
  which commands need a person. paddock has the kernel enforce it.
suggests: [bubblewrap]
contents:
  - {expand: true, src: '${TREE}/paddock', dst: /usr/bin/paddock}
  - {expand: true, src: '${TREE}/systemd/paddock.service', dst: /usr/lib/systemd/user/paddock.service}
  - {expand: true, src: '${TREE}/systemd/paddock@.service', dst: /usr/lib/systemd/system/paddock@.service}
  - {expand: true, src: '${TREE}/apparmor/usr.bin.paddock', dst: /usr/share/paddock/usr.bin.paddock}
  - {expand: true, src: '${TREE}/policy.schema.json', dst: /usr/share/paddock/policy.schema.json}
  - {expand: true, src: '${TREE}/completions/paddock.bash', dst: /usr/share/bash-completion/completions/paddock}
  - {expand: true, src: '${TREE}/completions/paddock.zsh', dst: /usr/share/zsh/vendor-completions/_paddock}
  - {expand: true, src: '${TREE}/completions/paddock.fish', dst: /usr/share/fish/vendor_completions.d/paddock.fish}
  - {expand: true, src: '${TREE}/paddock.1.gz', dst: /usr/share/man/man1/paddock.1.gz}
  - {expand: true, src: '${TREE}/*.md', dst: /usr/share/doc/paddock/}
  - {expand: true, src: '${TREE}/docs', dst: /usr/share/doc/paddock/docs}
  - {expand: true, src: '${TREE}/LICENSE', dst: /usr/share/doc/paddock/copyright}
  - {expand: true, src: '${TREE}/THIRD-PARTY-LICENSES', dst: /usr/share/doc/paddock/THIRD-PARTY-LICENSES}
scripts:
  postinstall: packaging/deb/postinst
  postremove: packaging/deb/postrm
deb:
  triggers:
    # An upgrade of the system may bring the AppArmor that needs the profile.
    interest_noawait: [/etc/apparmor.d/abi]
