"""Samba as a second opinion on security descriptors: one JSON request a line, one answer a line."""
import json
import sys

from samba import NTSTATUSError
from samba.dcerpc import security
from samba.ndr import ndr_pack, ndr_unpack
from samba.security import access_check


def entries(acl):
    return [f"{a.type:#x} {a.flags:#x} {a.access_mask:#x} {a.trustee}" for a in (acl.aces if acl else [])]


def allows(descriptor, sids, mask):
    token = security.token()
    token.sids = [security.dom_sid(sid) for sid in sids]
    token.num_sids = len(sids)
    try:
        return access_check(descriptor, token, mask) == mask
    except NTSTATUSError:
        return False


for line in sys.stdin:
    request = json.loads(line)
    if "sddl" in request:
        descriptor = security.descriptor.from_sddl(request["sddl"], security.dom_sid("S-1-5-21-1-2-3"))
    else:
        descriptor = ndr_unpack(security.descriptor, bytes.fromhex(request["hex"]))
    print(json.dumps({
        "hex": ndr_pack(descriptor).hex(),
        "dacl": entries(descriptor.dacl),
        "labels": entries(descriptor.sacl),
        "protected": bool(descriptor.type & security.SEC_DESC_DACL_PROTECTED),
        "rights": sum(1 << bit for bit in range(21) if allows(descriptor, request.get("sids", []), 1 << bit)),
    }), flush=True)
