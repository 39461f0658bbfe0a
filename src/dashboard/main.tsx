document.body.append('Leveret');
