"""Generates the codec of Kafka APIs from their schemas."""

def kafka_apis(name, schemas):
    """Defines one library with a header for each API: schema/fetch.schema gives fetch.h.

    Args:
      name: the cc_library to define.
      schemas: the schema files.
    """
    stems = [schema[len("schema/"):-len(".schema")] for schema in schemas]
    for stem, schema in zip(stems, schemas):
        native.genrule(
            name = stem + "_gen",
            srcs = [schema],
            outs = [stem + ".h", stem + ".cc"],
            cmd = "python3 $(location generate.py) $< $(OUTS)",
            tools = ["generate.py"],
        )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        deps = [":codec"],
    )
