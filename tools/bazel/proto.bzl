"""C++ protobuf code generation with the host's protoc."""

def cc_proto(name, src, imports = [], deps = [], **kwargs):
    """Compiles one .proto file. Services need no generated stubs: see //base/rpc.

    Args:
      name: the cc_library to define.
      src: the .proto file.
      imports: every .proto file that `src` imports, directly or not.
      deps: the cc_proto targets of those files.
      **kwargs: passed on to the cc_library.
    """
    stem = src[:-len(".proto")]
    native.genrule(
        name = name + "_gen",
        srcs = [src] + imports,
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        cmd = "$(location @system//:protoc) -I. -I/usr/include --cpp_out=$(GENDIR) " +
              "$(location %s)" % src,
        tools = ["@system//:protoc"],
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        deps = deps + ["@system//:protobuf"],
        **kwargs
    )
