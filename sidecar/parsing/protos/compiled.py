"""The .proto files in this folder. Written by `make generate`."""

FILE_OF_METHOD = {
    "csi.v1.Identity/Probe": "csi.proto",
    "etcdserverpb.Maintenance/Status": "etcd.proto",
    "inference.GRPCInferenceService/ServerLive": "kserve.proto",
    "inference.GRPCInferenceService/ServerReady": "kserve.proto",
    "inference.GRPCInferenceService/ModelReady": "kserve.proto",
}

FILES = {
    "csi.proto": (
        b"\n\tcsi.proto\x12\x06csi.v1\x1a\x1eg"
        b"oogle/protobuf/wrapper"
        b's.proto"\x0e\n\x0cProbeReques'
        b't"A\n\rProbeResponse\x120\n\x05'
        b"ready\x18\x01 \x01(\x0b2\x1a.google.p"
        b"rotobuf.BoolValueR\x05rea"
        b"dy2@\n\x08Identity\x124\n\x05Prob"
        b"e\x12\x14.csi.v1.ProbeReques"
        b"t\x1a\x15.csi.v1.ProbeRespon"
        b"seb\x06proto3"
    ),
    "etcd.proto": (
        b"\n\netcd.proto\x12\x0cetcdserv"
        b'erpb"\x0f\n\rStatusRequest"'
        b"\xcf\x03\n\x0eStatusResponse\x12,\n\x06"
        b"header\x18\x01 \x01(\x0b2\x14.etcdser"
        b"verpb.HeaderR\x06header\x12\x18"
        b"\n\x07version\x18\x02 \x01(\tR\x07versi"
        b"on\x12\x16\n\x06dbSize\x18\x03 \x01(\x03R\x06db"
        b"Size\x12\x16\n\x06leader\x18\x04 \x01(\x04R\x06"
        b"leader\x12\x1c\n\traftIndex\x18\x05 "
        b"\x01(\x04R\traftIndex\x12\x1a\n\x08raft"
        b"Term\x18\x06 \x01(\x04R\x08raftTerm\x12*"
        b"\n\x10raftAppliedIndex\x18\x07 \x01"
        b"(\x04R\x10raftAppliedIndex\x12\x16"
        b"\n\x06errors\x18\x08 \x03(\tR\x06errors"
        b"\x12 \n\x0bdbSizeInUse\x18\t \x01(\x03R"
        b"\x0bdbSizeInUse\x12\x1c\n\tisLear"
        b"ner\x18\n \x01(\x08R\tisLearner\x12&"
        b"\n\x0estorageVersion\x18\x0b \x01(\t"
        b"R\x0estorageVersion\x12 \n\x0bdb"
        b"SizeQuota\x18\x0c \x01(\x03R\x0bdbSiz"
        b"eQuota\x12=\n\rdowngradeInf"
        b"o\x18\r \x01(\x0b2\x17.etcdserverpb"
        b".DowngradeR\rdowngradeI"
        b'nfo"}\n\x06Header\x12\x1d\n\nclust'
        b"er_id\x18\x01 \x01(\x04R\tclusterId"
        b"\x12\x1b\n\tmember_id\x18\x02 \x01(\x04R\x08m"
        b"emberId\x12\x1a\n\x08revision\x18\x03 "
        b"\x01(\x03R\x08revision\x12\x1b\n\traft_"
        b'term\x18\x04 \x01(\x04R\x08raftTerm"K'
        b"\n\tDowngrade\x12\x18\n\x07enabled"
        b"\x18\x01 \x01(\x08R\x07enabled\x12$\n\rtar"
        b"getVersion\x18\x02 \x01(\tR\rtarg"
        b"etVersion2R\n\x0bMaintenan"
        b"ce\x12C\n\x06Status\x12\x1b.etcdser"
        b"verpb.StatusRequest\x1a\x1c."
        b"etcdserverpb.StatusRes"
        b"ponseb\x06proto3"
    ),
    "kserve.proto": (
        b"\n\x0ckserve.proto\x12\tinfere"
        b'nce"\x07\n\x05Empty"A\n\x11ModelR'
        b"eadyRequest\x12\x12\n\x04name\x18\x01 "
        b"\x01(\tR\x04name\x12\x18\n\x07version\x18\x02"
        b' \x01(\tR\x07version"\x1a\n\x04Live\x12'
        b'\x12\n\x04live\x18\x01 \x01(\x08R\x04live"\x1d\n'
        b"\x05Ready\x12\x14\n\x05ready\x18\x01 \x01(\x08R"
        b"\x05ready2\xb8\x01\n\x14GRPCInferen"
        b"ceService\x12/\n\nServerLiv"
        b"e\x12\x10.inference.Empty\x1a\x0f."
        b"inference.Live\x121\n\x0bServ"
        b"erReady\x12\x10.inference.Em"
        b"pty\x1a\x10.inference.Ready\x12"
        b"<\n\nModelReady\x12\x1c.infere"
        b"nce.ModelReadyRequest\x1a"
        b"\x10.inference.Readyb\x06pro"
        b"to3"
    ),
    "spiffe.proto": (
        b"\n\x0cspiffe.proto\x12\x06spiffe"
        b'"h\n\x05Reply\x12"\n\x05svids\x18\x01 \x03'
        b"(\x0b2\x0c.spiffe.SvidR\x05svid"
        b"s\x12;\n\x11federated_bundles"
        b"\x18\x03 \x03(\x0b2\x0e.spiffe.Bundle"
        b'R\x10federatedBundles"c\n\x04'
        b"Svid\x12\x1b\n\tspiffe_id\x18\x01 \x01("
        b"\x0cR\x08spiffeId\x12\x14\n\x05chain\x18\x02"
        b" \x01(\x0cR\x05chain\x12\x10\n\x03key\x18\x03 \x01"
        b"(\x0cR\x03key\x12\x16\n\x06bundle\x18\x04 \x01("
        b'\x0cR\x06bundle"0\n\x06Bundle\x12\x10\n'
        b"\x03key\x18\x01 \x01(\x0cR\x03key\x12\x14\n\x05val"
        b"ue\x18\x02 \x01(\x0cR\x05valueb\x06proto"
        b"3"
    ),
}
"""Each is a serialized FileDescriptorProto."""
