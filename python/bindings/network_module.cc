// `nn.Module` and `nn.Parameter`. The C++ module holds the members. Python's attributes mirror
// them, so that the same object comes back each time.

#include <algorithm>

#include "networks.h"

namespace plait::python {
namespace {

using nn::Module;
using Role = Module::Role;
using Self = nb::handle_t<Module>;

/// An array that a module takes as a parameter when it is assigned to an attribute.
struct Parameter : Array {};

constexpr auto cache_name = "_arrays";

Module& module_of(nb::handle self) {
  if (!nb::inst_ready(self))
    throw nb::attribute_error("a module must first call super().__init__()");
  return *nb::inst_ptr<Module>(self);
}

nb::dict attributes_of(nb::handle self) {
  return nb::steal<nb::dict>(PyObject_GenericGetDict(self.ptr(), nullptr));
}
nb::dict cache_of(nb::handle self) {
  return nb::cast<nb::dict>(attributes_of(self).attr("setdefault")(cache_name, nb::dict()));
}

Any get_attribute(Self self, const nb::str& name) {
  const Module& module = module_of(self);
  const std::optional<Role> role = module.role_of(utf8(name));
  if (!role) {
    throw nb::attribute_error(("'" + nb::cast<std::string>(self.type().attr("__name__")) +
                               "' object has no attribute '" + utf8(name) + "'")
                                  .c_str());
  }
  if (role == Role::module) return nb::cast(module.child(utf8(name)));
  const Array& array = module.at(utf8(name));
  if (array.is_null()) return nb::none();
  const nb::dict cache = cache_of(self);
  if (const nb::object known = cache.get(name, nb::none());
      plait_array(known) && plait_array(known)->is(array))
    return known;
  const nb::object made = role == Role::parameter ? nb::cast(Parameter{array}) : from_array(array);
  if (!array.is_traced()) cache[name] = made;
  return made;
}

/// Adds or replaces a parameter or a buffer, and leaves it frozen or not as it is.
void put_array(nb::handle self, const nb::str& name, nb::handle value, Role role) {
  const Module& module = module_of(self);
  const Array array = value.is_none() ? Array() : to_array(value);
  if (module.role_of(utf8(name)) != role)
    role == Role::parameter ? module.add_parameter(utf8(name), {})
                            : module.add_buffer(utf8(name), {});
  module.set(utf8(name), array);
  attributes_of(self).attr("pop")(name, nb::none());
  cache_of(self)[name] =
      role == Role::buffer || nb::isinstance<Parameter>(value) ? value : nb::none();
}

bool is_parameter(nb::handle value) {
  return plait_array(value) && (nb::isinstance<Parameter>(value) || plait_array(value)->is_leaf());
}

/// A plain list or dict of modules or parameters as a container, or they would never be trained.
nb::object contained(nb::handle value) {
  const bool is_dict = PyDict_CheckExact(value.ptr());
  if (!is_dict && !PyList_CheckExact(value.ptr()) && !PyTuple_CheckExact(value.ptr()))
    return nb::borrow(value);
  const nb::list items(is_dict ? value.attr("values")() : nb::borrow(value));
  const auto are_all = [&](auto is) {
    return !items.empty() && std::all_of(items.begin(), items.end(), is);
  };
  const bool has_modules = are_all([](nb::handle item) { return nb::isinstance<Module>(item); });
  if (!has_modules && !are_all([](nb::handle item) { return nb::isinstance<Parameter>(item); }))
    return nb::borrow(value);
  return nb::module_::import_("plait.nn").attr(is_dict ? "ModuleDict" : "ModuleList")(value);
}

void set_attribute(Self self, const nb::str& name, nb::handle given) {
  const nb::object value = contained(given);
  const bool is_module = nb::isinstance<Module>(value);
  const std::optional<Role> role =
      nb::inst_ready(self) ? module_of(self).role_of(utf8(name)) : std::nullopt;
  if (role == Role::buffer && !is_module && !nb::isinstance<Parameter>(value)) {
    // A traced value cannot outlive its trace, but a write is done again on every call.
    if (is_tracing()) return module_of(self).at(utf8(name)).assign(to_array(value));
    return put_array(self, name, value, Role::buffer);
  }
  if (is_parameter(value) || (role == Role::parameter && value.is_none()))
    return put_array(self, name, value, Role::parameter);
  if (role == Role::parameter && !is_module)
    throw TypeError(
        std::string("\"") + utf8(name) +
        "\" is a parameter. Assign an nn.Parameter, or write to its elements under no_grad");
  if (is_module) {
    module_of(self).add_module(utf8(name), module_of(value));
  } else if (role) {
    module_of(self).remove(utf8(name));
  }
  if (PyObject_GenericSetAttr(self.ptr(), name.ptr(), value.ptr()) != 0) throw nb::python_error();
}

void delete_attribute(Self self, const nb::str& name) {
  const std::optional<Role> role = module_of(self).role_of(utf8(name));
  module_of(self).remove(utf8(name));
  cache_of(self).attr("pop")(name, nb::none());
  if (role.value_or(Role::module) == Role::module &&
      PyObject_GenericSetAttr(self.ptr(), name.ptr(), nullptr) != 0)
    throw nb::python_error();
}

Any deep_copy(Self self, const nb::dict& memo) {
  const nb::object copied = nb::module_::import_("copy").attr("deepcopy");
  const nb::object twin = nb::inst_alloc(self.type());
  nb::inst_copy(twin, self);
  module_of(twin).detach();
  memo[nb::int_(reinterpret_cast<std::uintptr_t>(self.ptr()))] = twin;
  for (const Role role : {Role::parameter, Role::buffer}) {
    for (const std::string& name : module_of(self).names(role))
      put_array(twin, nb::str(name.c_str()),
                copied(get_attribute(self, nb::str(name.c_str())), memo), role);
  }
  for (const auto [name, value] : attributes_of(self)) {
    if (!name.equal(nb::str(cache_name))) nb::setattr(twin, name, copied(value, memo));
  }
  return twin;
}

/// The objects that stand for some of a module's arrays, by their paths.
ArrayDict mirrored(nb::handle self, const NamedArrays& arrays) {
  nb::dict items;
  for (const auto& [path, array] : arrays) {
    nb::object found = nb::borrow(self);
    for (const nb::handle part : nb::cast(path).attr("split")(".")) found = found.attr(part);
    items[path.c_str()] = found;
  }
  return items;
}

using Pairs = nb::typed<nb::list, nb::typed<nb::tuple, nb::str, nb::any>>;

Pairs named_modules(nb::handle self, const std::string& prefix, bool is_deep, nb::set seen = {}) {
  nb::list found;
  for (const std::string& name : module_of(self).names(Role::module)) {
    const nb::object inner = self.attr(name.c_str());
    if (seen.contains(inner)) continue;
    seen.add(inner);
    found.append(nb::make_tuple(prefix + name, inner));
    if (is_deep) found.extend(named_modules(inner, prefix + name + ".", true, seen));
  }
  return found;
}

std::string described(nb::handle self) {
  const Module& module = module_of(self);
  std::string lines;
  for (const std::string& name : module.names(Role::parameter))
    lines +=
        module.at(name).is_null() ? "" : "\n" + name + ": " + to_string(module.at(name).shape());
  for (const std::string& name : module.names(Role::module))
    lines += "\n" + name + ": " + utf8(nb::repr(self.attr(name.c_str())));
  const auto indented = nb::cast<std::string>(nb::cast(lines).attr("replace")("\n", "\n  "));
  return nb::cast<std::string>(self.type().attr("__name__")) + "(" + indented +
         (lines.empty() ? ")" : "\n)");
}

Parameter parameter_from(const Array& data, bool requires_grad) {
  const Array own = astype(stop_gradient(data), data.dtype());
  return {requires_grad ? own.require_grad() : own};
}

void bind_members(nb::class_<Module>& module) {
  const auto bind_list = [&](const std::string& name, NamedArrays (Module::*list)() const) {
    module.def(("named_" + name).c_str(),
               [list](Self self) {
                 return Pairs(nb::list(mirrored(self, (module_of(self).*list)()).items()));
               },
               "Each with its path. A tied one comes once.");
    module.def(
        name.c_str(),
        [list](Self self) {
          return nb::typed<nb::list, Array>(
              nb::list(mirrored(self, (module_of(self).*list)()).values()));
        },
        "A list, in which a tied one comes once.");
  };
  bind_list("parameters", &Module::named_parameters);
  bind_list("buffers", &Module::named_buffers);
  const auto bind_inner = [&](const std::string& name, bool is_deep) {
    const auto pairs = [is_deep](Self self) {
      Pairs found = named_modules(self, "", is_deep);
      if (is_deep) found.insert(0, nb::make_tuple("", self));
      return found;
    };
    module.def(("named_" + name).c_str(), pairs);
    module.def(name.c_str(), [pairs](Self self) {
      nb::typed<nb::list, nb::any> found = nb::list();
      for (const nb::handle pair : pairs(self)) found.append(pair[1]);
      return found;
    });
  };
  bind_inner("children", false);
  bind_inner("modules", true);
  module
      .def(
          "trainable_parameters",
          [](Self self) { return mirrored(self, module_of(self).trainable_parameters()); },
          "The parameters that are not frozen, by path.")
      .def(
          "register_parameter",
          [](Self self, const nb::str& name, nb::handle value) {
            if (!value.is_none() && !is_parameter(value))
              throw TypeError("register_parameter: needs an nn.Parameter or None");
            put_array(self, name, value, Role::parameter);
          },
          "name"_a, "param"_a.none())
      .def(
          "register_buffer",
          [](Self self, const nb::str& name, nb::handle value) {
            put_array(self, name, value, Role::buffer);
          },
          "name"_a, "value"_a.none(),
          "Adds an array that is saved with the module, but not trained.")
      .def(
          "apply",
          [](Self self, nb::handle f) -> Any {
            for (const nb::handle pair : named_modules(self, "", false)) pair[1].attr("apply")(f);
            f(self);
            return nb::borrow(self);
          },
          "fn"_a, "Calls a function on each inner module, and then on this one.")
      .def(
          "add_module",
          [](Self self, const nb::str& name, Self inner) { set_attribute(self, name, inner); },
          "name"_a, "module"_a);
}

void bind_state(nb::module_& m, nb::class_<Module>& module) {
  nb::class_<StateMismatch>(m, "StateMismatch", "What a load that was not strict left out.")
      .def_ro("missing_keys", &StateMismatch::missing_keys)
      .def_ro("unexpected_keys", &StateMismatch::unexpected_keys)
      .def("__repr__", [](const StateMismatch& self) {
        return nb::str("StateMismatch(missing_keys={}, unexpected_keys={})")
            .format(self.missing_keys, self.unexpected_keys);
      });
  const auto chained = []<class... Args>(void (Module::*method)(Args...) const) {
    return [method](Self self, Args... arguments) -> Any {
      (module_of(self).*method)(arguments...);
      return nb::borrow(self);
    };
  };
  module
      .def(
          "state_dict", [](const Module& self) { return to_dict(self.state_dict()); },
          "The parameters and buffers themselves, and not copies.")
      .def(
          "load_state_dict",
          [](const Module& self, const ObjectDict& state, bool strict) {
            return self.load_state_dict(from_dict(state), strict);
          },
          "state_dict"_a, "strict"_a = true,
          "Writes to them in place. If anything does not fit, it lists all that does not and "
          "changes nothing.")
      .def_prop_ro("training", &Module::is_training)
      .def("train", chained(&Module::train), "mode"_a = true)
      .def("eval", chained(&Module::eval))
      .def("freeze", chained(&Module::freeze), "Stops the parameters from getting gradients.")
      .def("unfreeze", chained(&Module::unfreeze))
      .def("to", chained(&Module::to), "dtype"_a,
           "Replaces each floating array with one of `dtype`. Do it before making an optimiser.")
      .def("to_device", chained(&Module::to_device), "device"_a,
           "The same for every array, with one on `device`.")
      .def("zero_grad", &Module::zero_grad);
  m.def(
      "functional_call",
      [](Self self, const ObjectDict& arrays, nb::handle args,
         const std::optional<ObjectDict>& kwargs) -> Any {
        const nb::tuple positional =
            nb::isinstance<nb::tuple>(args) ? nb::borrow<nb::tuple>(args) : nb::make_tuple(args);
        return module_of(self).call_with(
            from_dict(arrays), [&] { return self(*positional, **kwargs.value_or(nb::dict())); });
      },
      "module"_a, "arrays"_a, "args"_a = nb::tuple(), "kwargs"_a = nb::none(),
      "Calls a module while other arrays stand in for the named ones, which makes it a function of "
      "them.");
}

}  // namespace

void bind_module(nb::module_& m) {
  nb::class_<Parameter, Array>(
      m, "Parameter",
      "A copy of an array, which a module takes as a parameter when it is assigned to it.")
      .def(
          "__init__",
          [](Parameter* self, const Array& data, bool requires_grad) {
            new (self) Parameter(parameter_from(data, requires_grad));
          },
          "data"_a, "requires_grad"_a = true)
      .def("__deepcopy__", [](const Parameter& self, nb::handle) {
        return parameter_from(self, self.is_grad_required());
      });

  nb::class_<Module> module(m, "Module", nb::dynamic_attr(), nb::is_weak_referenceable(),
                            "Named parameters, buffers and inner modules. Derive from it, assign "
                            "those to attributes, and define `forward`.");
  module.def(nb::init<>())
      .def("__getattr__", get_attribute)
      .def("__setattr__", set_attribute, "name"_a, "value"_a.none())
      .def("__delattr__", delete_attribute)
      .def("__deepcopy__", deep_copy)
      .def("__repr__", described)
      .def("_note_use", &Module::note_use)
      .def("__call__", [](Self self, const nb::args& args, const nb::kwargs& kwargs) -> Any {
        module_of(self).note_use();
        return self.attr("forward")(*args, **kwargs);
      });
  bind_members(module);
  bind_state(m, module);
}

}  // namespace plait::python
