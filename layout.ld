/* Linux maps the neighbours of each page of code that runs. With the code in the order of its modules, a stack does not
   pay in memory for the resources that it does not use. */
SECTIONS {
    .text.grouped : {
        *(SORT_BY_NAME(.text.*incus*))
        *(SORT_BY_NAME(.text.*libvirt*))
        *(SORT_BY_NAME(.text.*ready*endpoint*))
        *(SORT_BY_NAME(.text.*ready*host*))
        *(SORT_BY_NAME(.text.*ready*command*))
        *(SORT_BY_NAME(.text.*ready*until*))
        *(SORT_BY_NAME(.text.*ready*machine*))
        *(SORT_BY_NAME(.text.unlikely.*))
        *(SORT_BY_NAME(.text._*))
    }
} INSERT AFTER .text;
