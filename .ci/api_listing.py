"""Turns rustdoc's JSON into facts about the public API, one to a line.

A fact leaves out what a user cannot observe: private module paths, the names of parameters, and
whether a bound stands in a `where` clause. Type parameters are numbered.
"""

FORMAT_VERSION = 37
WHERE = " where "
# Stable code cannot name the first two, and gains nothing from the third.
IGNORED_TRAITS = {"Freeze", "StructuralPartialEq", "Drop"}
# std has several of each, or one beside the library's own.
AMBIGUOUS_NAMES = {"Error", "JoinHandle", "Builder", "Result", "Write"}


def variant(value):
    """The tag and the content of a serialised Rust enum."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def fact(head, bounds):
    return head + (WHERE + "; ".join(sorted(set(bounds))) if bounds else "")


class Listing:
    def __init__(self, crate):
        assert crate["format_version"] == FORMAT_VERSION, "rustdoc's format changed: update this file"
        self.index = {int(key): item for key, item in crate["index"].items()}
        self.paths = {int(key): entry["path"] for key, entry in crate["paths"].items()}
        self.exports = sorted(self.walk(crate["root"], ""), key=lambda export: len(export[0]))
        self.public_names = {key: path for path, key in reversed(self.exports)}
        # What each type parameter and lifetime in scope is called in a fact.
        self.scope = {}

    def walk(self, module, prefix):
        for key in self.index[module]["inner"]["module"]["items"]:
            name, use = self.index[key]["name"], self.index[key]["inner"].get("use")
            if use and use["is_glob"]:
                yield from self.walk(use["id"], prefix)
                continue
            if use:
                name, key = use["name"], use["id"]
            yield prefix + name, key
            if key in self.index and "module" in self.index[key]["inner"]:
                yield from self.walk(key, f"{prefix}{name}::")

    def facts(self):
        for path, key in self.exports:
            self.scope = {}
            if key in self.index:
                yield from self.item(path, self.index[key], [])
            else:
                yield f"{path}: re-exports {self.paths[key][0]}::{self.paths[key][-1]}"

    def item(self, path, item, outer_bounds):
        kind, inner = variant(item["inner"])
        outer_scope, self.scope = self.scope, dict(self.scope)
        parameters, bounds = self.generics(inner["generics"]) if "generics" in inner else ("", [])
        bounds += outer_bounds
        if kind == "function":
            header = inner["header"]
            words = "unsafe " * header["is_unsafe"] + "async " * header["is_async"]
            receiver = " method" * any(name == "self" for name, _ in inner["sig"]["inputs"])
            inputs = [given for _, given in inner["sig"]["inputs"]]
            yield fact(f"{path}:{receiver} {words}fn{parameters}{self.call(inputs, inner['sig']['output'])}", bounds)
            if header["is_const"]:
                yield f"{path}: is const"
        elif "type" in inner:
            yield fact(f"{path}: {kind}{parameters} {self.type(inner['type'])}", bounds)
        else:
            yield fact(f"{path}: {kind}{parameters}", bounds)
        if kind in ("struct", "enum"):
            yield from self.members(path, item)
            for key in inner["impls"]:
                yield from self.impl(path, self.index[key]["inner"]["impl"])
        elif kind == "trait":
            members = [self.index[key] for key in inner["items"]]
            required = [m["name"] for m in members if not m["inner"].get("function", {}).get("has_body")]
            yield fact(f"{path}: requires {', '.join(sorted(required))}", map(self.bound, inner["bounds"]))
            for member in members:
                yield from self.item(f"{path}::{member['name']}", member, bounds)
        self.scope = outer_scope

    def members(self, path, item):
        """The fields of a struct or a variant, or the variants of an enum."""
        kind, inner = variant(item["inner"])
        if kind == "enum":
            shape, keys, hidden = "variants", inner["variants"], inner["has_stripped_variants"]
        else:
            shape, content = variant(inner["kind"])
            keys = content["fields"] if isinstance(content, dict) else content or []
            hidden = None in keys or isinstance(content, dict) and content["has_stripped_fields"]
        members = [self.index[key] for key in keys if key is not None]
        for member in members:
            name = f"{path}::{member['name']}"
            if kind == "enum":
                yield f"{name}: variant"
                yield from self.members(name, member)
            else:
                yield f"{name}: field {self.type(member['inner']['struct_field'])}"
        # Users can build or match it in full, so an addition would break them.
        if not hidden and "#[non_exhaustive]" not in item["attrs"]:
            yield f"{path}: exhaustive, {shape} [{', '.join(sorted(m['name'] for m in members))}]"

    def impl(self, path, impl):
        trait = impl["trait"]
        if impl["blanket_impl"] or impl["is_negative"] or trait and trait["name"] in IGNORED_TRAITS:
            return
        self.scope = {}
        _, bounds = self.generics(impl["generics"])
        owner = self.scope["Self"] = self.type(impl["for"])
        if any("PinnedFieldsOf" in bound for bound in bounds):
            # pin-project-lite hides what `Unpin` depends on. api-futures.rs checks it instead.
            return
        if trait:
            owner = f"{path}: impl {self.path(trait)} for {owner}"
            yield fact(owner, bounds)
        for member in (self.index[key] for key in impl["items"]):
            if not trait or "assoc_type" in member["inner"]:
                yield from self.item(f"{owner}::{member['name']}", member, bounds)

    def generics(self, generics):
        """Brings the parameters into scope. Returns their list, and every bound on them."""
        named = [p for p in generics["params"] if not p["kind"].get("type", {}).get("is_synthetic")]
        for parameter in named:
            number = len(self.scope.keys() - {"Self"})
            self.scope[parameter["name"]] = ("'l" if "lifetime" in parameter["kind"] else "T") + str(number)
        bounds, sized = [], set()
        for parameter in named:
            name, (kind, inner) = self.scope[parameter["name"]], variant(parameter["kind"])
            bounds += [f"{name}: {self.bound(bound)}" for bound in inner.get("bounds", [])]
            bounds += [f"{name}: {self.name(other)}" for other in inner.get("outlives", [])]
            if kind == "type":
                sized.add(name)
        for predicate in generics["where_predicates"]:
            kind, inner = variant(predicate)
            if kind == "bound_predicate":
                bounds += [f"{self.type(inner['type'])}: {self.bound(bound)}" for bound in inner["bounds"]]
            else:
                bounds += [f"{self.name(inner['lifetime'])}: {self.name(other)}" for other in inner["outlives"]]
        # `?Sized` is the lack of a bound, so losing it is a change and gaining it is not.
        bounds += [f"{name}: Sized" for name in sized if f"{name}: ?Sized" not in bounds]
        names = ", ".join(self.scope[parameter["name"]] for parameter in named)
        return f"<{names}>" * bool(names), [bound for bound in bounds if not bound.endswith("?Sized")]

    def name(self, name):
        return self.scope.get(name, name)

    def bound(self, bound):
        kind, inner = variant(bound)
        if kind == "trait_bound":
            return "?" * (inner["modifier"] == "maybe") + self.path(inner["trait"])
        if kind == "use":
            return f"use<{', '.join(sorted(map(self.name, inner)))}>"
        return self.name(inner)

    def path(self, path):
        full = self.paths.get(path["id"], path["name"].split("::"))
        if path["id"] in self.public_names:
            name = self.public_names[path["id"]]
        elif full[0] in ("core", "alloc", "std"):
            name = "::".join(full[1:]) if full[-1] in AMBIGUOUS_NAMES else full[-1]
        else:
            name = f"{full[0]}::{full[-1]}"
        return name + self.arguments(path["args"])

    def arguments(self, arguments):
        if not arguments:
            return ""
        kind, inner = variant(arguments)
        if kind == "parenthesized":
            return self.call(inner["inputs"], inner["output"])
        parts = []
        for kind, given in map(variant, inner["args"]):
            if given != "'_":
                parts.append(self.type(given) if kind == "type" else self.name(str(given)))
        for constraint in inner["constraints"]:
            kind, given = variant(constraint["binding"])
            given = self.type(given["type"]) if kind == "equality" else " + ".join(map(self.bound, given))
            parts.append(f"{constraint['name']} = {given}")
        return f"<{', '.join(parts)}>" * bool(parts)

    def call(self, inputs, output):
        return f"({', '.join(map(self.type, inputs))})" + (f" -> {self.type(output)}" if output else "")

    def type(self, given):
        kind, inner = variant(given)
        match kind:
            case "resolved_path":
                return self.path(inner)
            case "generic" | "primitive":
                return self.name(inner)
            case "tuple":
                return self.call(inner, None)
            case "slice":
                return f"[{self.type(inner)}]"
            case "array":
                return f"[{self.type(inner['type'])}; {inner['len']}]"
            case "borrowed_ref":
                lifetime = f"{self.name(inner['lifetime'])} " if inner["lifetime"] else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.type(inner['type'])}"
            case "impl_trait":
                return "impl " + " + ".join(sorted(map(self.bound, inner)))
            case "dyn_trait":
                parts = [self.path(each["trait"]) for each in inner["traits"]]
                return "dyn " + " + ".join(sorted(parts + [self.name(inner["lifetime"] or "'_")]))
            case "function_pointer":
                return "fn" + self.call([each for _, each in inner["sig"]["inputs"]], inner["sig"]["output"])
            case "qualified_path":
                return f"{self.type(inner['self_type'])}::{inner['name']}"
        raise ValueError(f"no rule for a type of kind {kind}")
